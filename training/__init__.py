"""Fitting the weights in daemon/services/memory/weights/.

It needs the dependency group `training`.
"""

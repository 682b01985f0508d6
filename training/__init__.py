"""Fitting the weights in daemon/memory/classifiers/weights/.

It needs the dependency group `training`.
"""

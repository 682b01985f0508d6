"""Sending sessions' events elsewhere, at no cost to a hook."""

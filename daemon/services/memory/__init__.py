"""Storing, embedding and finding memories."""

"""Recall on real sessions, replayed through the hooks as registered."""

"""Coding agents that run our hooks.

Each folder turns one agent's events, replies and transcripts into our own types, with no I/O.
"""

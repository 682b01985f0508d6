"""Coding agents that run our hooks: their hosts.

The modules here are our own types: events, the records of a transcript, the segments that those
fold into, and API requests. Their shapes are Claude Code's, so that its JSON decodes straight into
them. Each folder turns one host's events, replies and transcripts into these, as `agent.py`
describes. `known.py` lists them.
"""

"""The back end for a folder that Syncthing, Dropbox or git carries. See docs/details/folder.md.

No server orders the changes. Each machine works out the same state from whichever lines have
reached it (entries.py), and numbers them as they arrive (index.py). To the outbox it then looks as
PostgreSQL does (replica.py).
"""

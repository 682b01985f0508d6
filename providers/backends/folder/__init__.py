"""The back end for a folder that Syncthing, Dropbox or git carries. docs/folder.md has its format.

No server orders the changes. Each machine works out the same state from whichever lines have
reached it (entries.py), and numbers them as they arrive (index.py). To the outbox it then looks as
PostgreSQL does (replica.py).
"""

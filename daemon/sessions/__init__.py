"""Features around a running session: its title, status line, mail, commits and archive.

`announcements` says when to call the user, for `speech` and `push`. `presence` and `session_notes`
hold what several features know of a session.
"""

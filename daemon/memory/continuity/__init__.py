"""What earlier work leaves for later.

`session_context` is the feature that starts a session with unfinished work. `cures` finds what made
a failed command pass.
"""

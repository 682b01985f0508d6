"""The local store as the daemon uses it. `memories` is the way in."""

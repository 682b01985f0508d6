"""Deciding which project a checkout is. `workspace/projects.py` is the way in."""

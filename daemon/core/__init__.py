"""What every feature runs on: server, dispatch, config, jobs and problems.

Each of these stands on the one before: `host` (the state folder and the config), `runtime` (the
running daemon), `feature` (what a feature declares), `feature_set` (all of them) and `serving`.
"""

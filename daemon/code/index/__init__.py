"""The code graph. `graphs.py` is the daemon's side; the rest runs in the worker process."""

"""Fitting the weights in daemon/services/memory/weights/. It needs `pip install --group training`."""

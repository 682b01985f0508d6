"""all-MiniLM-L6-v2, the built-in model until 0.2.0. Stores and users' folders still hold it."""

NAME = "all-MiniLM-L6-v2"
DIMENSIONS = 384
WEIGHTS_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"

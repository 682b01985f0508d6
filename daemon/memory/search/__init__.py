"""One search of the local store, by keywords and meaning together."""

"""Keeping the embedder warm, whichever it is."""

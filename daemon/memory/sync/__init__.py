"""Keeping the other back ends in step with the local store, and looking after them."""

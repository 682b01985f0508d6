"""Erasing text: `selection` says which pieces are meant, and `erasure` goes through each store."""

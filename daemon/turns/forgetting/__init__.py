"""Erasing text: `selection` says which pieces are meant, and `erasure` goes through each store.

`masking` goes through the same stores to take out one secret, with `rewriting` for their records.
"""

"""Carrying out a `forget` or a `mask`, and naming the copies that are not ours to change."""

"""Carrying out a `forget`, and naming the copies that are not ours to erase."""

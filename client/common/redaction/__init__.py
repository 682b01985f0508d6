"""The parts of `redact.py`, which is what everything else calls.

Secrets are found by their own shape (`shapes`), by a label (`labels`, with `vocabulary`), by their
place in a command, URL or header (`commands`), or by `<private>` tags (`private`). `values` tells
a secret from code and prose. `known` remembers secrets as hashes, so that they are masked where
they come back bare. The shim's spool uses all this, so it needs only the standard library.
"""

"""Features that make something of many memories or turns.

`instincts` learns from mended errors, `drain` has a model distil sessions, `reflect` proposes lines
for CLAUDE.md, `consolidate` tidies the store, and `corpora` saves subsets of it.
"""

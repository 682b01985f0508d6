"""The feature registry. Replies are merged in this order."""

from . import admin, memory

REGISTRY = (
    memory.FEATURE,
    admin.FEATURE,
)

"""The feature registry. Replies are merged in this order."""

from . import admin, memory, models, setup

REGISTRY = (
    memory.FEATURE,
    models.FEATURE,
    setup.FEATURE,
    admin.FEATURE,
)

"""The feature registry. Replies are merged in this order."""

from . import admin, memory, models, setup, update_check

REGISTRY = (
    memory.FEATURE,
    models.FEATURE,
    setup.FEATURE,
    update_check.FEATURE,
    admin.FEATURE,
)

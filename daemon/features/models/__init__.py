"""Chat models, their cost, and the local engine."""

from ...core.feature import Feature, Parts
from ...services.models.config import TABLES


def _load() -> Parts:
    from .parts import PARTS

    return PARTS


FEATURE = Feature("models", "Chat models and the local engine.", _load, other_tables=TABLES)

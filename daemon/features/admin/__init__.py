"""Looking after the product itself: status, doctor, settings, projects and problems."""

from ...core.feature import Feature, Parts


def _load() -> Parts:
    from .parts import PARTS

    return PARTS


FEATURE = Feature("admin", "The commands that look after claude-hooks itself.", _load)

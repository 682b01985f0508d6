"""Chat models, their cost, and the local engine."""

from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.models.config import TABLES

FEATURE = Feature(
    "models", "Chat models and the local engine.", parts_in(__name__), other_tables=TABLES
)

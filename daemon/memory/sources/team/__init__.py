"""Sharing chosen memories and rules with a team, through a file in the repository.

`file_format.py` reads and changes the file's text, `checkout.py` its bytes, `entries.py` turns
memories into entries and back, and `following.py` keeps the store in step with the file.
"""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class TeamConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True


FEATURE = Feature(
    name="team",
    summary="Share chosen memories and rules through the repository, and follow your teammates'.",
    load=parts_in(__name__),
    config=TeamConfig,
    part="memory",
)

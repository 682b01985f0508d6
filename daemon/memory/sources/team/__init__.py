"""Sharing chosen memories and rules with a team, through a file in the repository.

`file_format.py` reads and changes the file's text, `checkout.py` its bytes, `entries.py` turns
memories into entries and back, and `following.py` keeps the store in step with the file.
"""

from claude_hooks.daemon.core.feature import Feature, parts_in

# It has no switch, since only while it runs can it take back what it has followed.
FEATURE = Feature(
    name="team",
    summary="Share chosen memories and rules through the repository, and follow your teammates'.",
    load=parts_in(__name__),
    part="memory",
)

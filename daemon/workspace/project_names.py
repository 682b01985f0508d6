"""Short names for projects that are shown side by side. Pure."""

import re
from collections import Counter
from collections.abc import Iterable

_FOLDER = re.compile(r"(?:path:|file:)?(?:[A-Za-z]:)?[/\\]")


def short_names(labels: Iterable[str]) -> dict[str, str]:
    """A folder's last part, or a remote without its host, with more only where two would clash."""
    parts = {label: re.split(r"[/\\]", label.removeprefix("path:")) for label in labels}
    kept = {label: 1 if _FOLDER.match(label) else max(len(parts[label]) - 1, 1) for label in parts}
    while True:
        names = {label: "/".join(parts[label][-kept[label] :]) for label in parts}
        uses = Counter(names.values())
        unclear = [label for label, name in names.items() if uses[name] > 1 or not name]
        growing = [label for label in unclear if kept[label] < len(parts[label])]
        if not growing:
            return names
        for label in growing:
            kept[label] += 1

"""An instinct, and its Markdown file. The front matter's values are JSON, which is YAML too."""

import hashlib
import json
import re
from datetime import datetime

import msgspec

from claude_hooks.daemon.hosts.segment import Repair
from claude_hooks.providers.lazy_regex import lazy_regex

_INCIDENTAL = lazy_regex(r"(?<!\S)\S*/|\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b")  # folders and numbers
_MOST_SIGHTINGS, _MOST_SHOWN = 50, 5


class Occurrence(msgspec.Struct):
    source: str
    time: float
    repair: Repair
    fix: str  # as the reply put it


class Instinct(msgspec.Struct):
    """A stored format."""

    project: str
    sightings: list[Occurrence] = []

    def add(self, occurrence: Occurrence) -> None:
        others = [one for one in self.sightings if one.source != occurrence.source]
        self.sightings = [*others, occurrence][-_MOST_SIGHTINGS:]

    @property
    def confidence(self) -> float:
        """0.5 at first, and each repeat takes away three tenths of the doubt."""
        return round(min(1 - 0.5 * 0.7 ** (len(self.sightings) - 1), 0.99), 2)

    @property
    def advice(self) -> str:
        last = self.sightings[-1]
        files = dict.fromkeys(name for one in reversed(self.sightings) for name in one.repair.files)
        return (
            f"When `{last.repair.command}` fails with: {last.repair.error}\n"
            f"Look at {', '.join(list(files)[:_MOST_SHOWN])}. {last.fix}"
        ).strip()

    def markdown(self) -> str:
        fields = {"confidence": self.confidence, "seen": len(self.sightings)} | msgspec.to_builtins(
            self
        )
        front = "".join(
            f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items()
        )
        evidence = "".join(
            f"- {datetime.fromtimestamp(one.time):%Y-%m-%d}: {', '.join(one.repair.files)}\n"
            for one in reversed(self.sightings[-_MOST_SHOWN:])
        )
        return f"---\n{front}---\n\n{self.advice}\n\n## Evidence\n{evidence}"

    @classmethod
    def read(cls, text: str) -> "Instinct":
        """Raises ValueError."""
        lines = text.removeprefix("---\n").partition("\n---\n")[0].split("\n")
        fields = {
            name: json.loads(value) for name, _, value in (one.partition(": ") for one in lines)
        }
        return msgspec.convert(fields, cls)


def name_of(error: str) -> str:
    """The same for errors that differ only in folders and numbers."""
    words = re.findall(r"\w+", _INCIDENTAL.sub(" ", error).lower())
    slug = re.sub("[^a-z]+", "-", " ".join(words[:6]))[:48].strip("-")
    return f"{slug or 'error'}-{hashlib.sha256(' '.join(words).encode()).hexdigest()[:6]}"

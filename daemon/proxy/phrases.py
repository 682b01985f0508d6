"""Counting stop phrases, from a file that the user may edit."""

import shutil
from pathlib import Path

import msgspec
import yaml

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp, read_text
from claude_hooks.daemon.workspace.patterns import Pattern


class Phrases:
    """An unreadable file leaves the last good patterns. A bad pattern disables only itself."""

    def __init__(self) -> None:
        self.fault = ""
        self._patterns: list[tuple[str, Pattern]] = []
        self._seen: object = None

    @property
    def has_any(self) -> bool:
        return bool(self._patterns)

    def refresh(self, path: Path) -> None:
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, exist_ok=True)
                shutil.copyfile(Path(__file__).with_name("stop_phrases.yaml"), path)
            if (seen := (path, file_stamp(path))) != self._seen:
                self._seen, self.fault = seen, ""
                self._read(path)
        except (OSError, UserError, yaml.YAMLError, msgspec.ValidationError) as error:
            self.fault = " ".join(f"{path}: {error}".split())

    def count(self, text: str) -> dict[str, int]:
        counts: dict[str, int] = {}
        for category, pattern in self._patterns:
            try:
                if found := pattern.count(text.replace("’", "'")):
                    counts[category] = counts.get(category, 0) + found
            except TimeoutError:
                self.fault = f"the pattern {pattern.source[:80]} takes too long"
        return counts

    def _read(self, path: Path) -> None:
        document = yaml.safe_load(read_text(path)) or {}
        table = msgspec.convert(document, dict[str, list[str] | None])
        self._patterns = []
        for category, sources in table.items():
            for source in sources or ():
                try:
                    self._patterns.append((category.strip().lower(), Pattern(source)))
                except ValueError as error:
                    self.fault = f"{path}: {source[:80]} is passed over ({error})"

"""A graph's summary, kept in a small file that a session's start can afford to read."""

from pathlib import Path

import msgspec

from claude_hooks.daemon.code.index.stamps import stamp_of


class Summary(msgspec.Struct):
    parts: list[str]
    stamps: dict[str, str]  # of the files that it names
    built: float
    checked: float = 0
    head: str = ""

    @classmethod
    def read(cls, path: Path) -> "Summary | None":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.MsgspecError):
            return None

    def holds(self, root: str, head: str) -> bool:
        """Whether the same commit is checked out, and no file that it names has changed."""
        same = (stamp_of(f"{root}/{path}") == stamp for path, stamp in self.stamps.items())
        return head == self.head and all(same)

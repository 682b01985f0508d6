"""Which rules Claude Code's own instructions and memory already give to a session."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from claude_hooks.client import paths
from claude_hooks.client.files import fingerprint
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.services.memory import conflicts
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory

# A key of a rule's metadata: the sentence in which Claude put it into CLAUDE.md or the like.
WRITTEN_DOWN = "written_down"

_IN_A_FOLDER = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_IMPORT = lazy_regex(r"(?<![\w`])@([\w~./-]+\.md)\b")
_MOST_FILES, _MOST_BYTES = 40, 100_000
_MEMORY_LINES = 200  # Claude Code loads no more of MEMORY.md
_SHARE = 0.75  # of a rule's words, which one line must hold


class _File:
    def __init__(self, path: Path) -> None:
        self.stamp, text = fingerprint(path), ""
        with suppress(OSError):
            if path.is_file():
                with path.open(encoding="utf-8", errors="replace") as file:
                    text = file.read(_MOST_BYTES)
        lines = text.split("\n")[: _MEMORY_LINES if path.name == "MEMORY.md" else None]
        self.lines = [(line, set(conflicts.content_of(line))) for line in lines if line.strip()]
        self.imports = [path.parent / Path(name).expanduser() for name in _IMPORT.findall(text)
                        if not re.match(r"~[^/]", name)]  # fmt: skip


class Written:
    def __init__(self, _: Runtime) -> None:
        self._files: Recent[Path, _File] = Recent(4 * _MOST_FILES)

    def unsaid(
        self, rules: list[Memory], folders: tuple[str, str], env: Mapping[str, str]
    ) -> list[Memory]:
        """`folders` are where the session started, and its project's. It reads small files."""
        if not rules:
            return []
        lines = [line for file in self._loaded(folders, env) for line in file.lines]
        return [rule for rule in rules if rule.pinned or not _is_said(rule, lines)]

    def _loaded(self, folders: tuple[str, str], env: Mapping[str, str]) -> Iterator[_File]:
        wanted = list(dict.fromkeys(_instruction_files(*folders, env)))
        read = 0
        for path in wanted:
            if read < _MOST_FILES and (stamp := fingerprint(path)):
                if not (file := self._files.get(path)) or file.stamp != stamp:
                    file = self._files[path] = _File(path)
                wanted += [one for one in file.imports if one not in wanted]
                read += 1
                yield file


def _instruction_files(start: str, project: str, env: Mapping[str, str]) -> Iterator[Path]:
    """Those that are loaded at every start. A rules file with `paths:` is not, and is rare."""
    own = paths.claude_folder(env)
    yield own / "CLAUDE.md"
    yield own / "projects" / re.sub(r"[^A-Za-z0-9]", "-", project or start) / "memory/MEMORY.md"
    for folder in (Path(start), *Path(start).parents):
        yield from (folder / name for name in _IN_A_FOLDER)
    for folder in (own, Path(start, ".claude")):
        yield from sorted(folder.glob("rules/*.md"))


def in_full(rule: Memory) -> str:
    """The user may only have asked for it to be written down, so it is shown with what was."""
    line = rule.metadata.get(WRITTEN_DOWN)
    return f'{rule.text} (Claude wrote down: "{line}")' if line else rule.text


def _is_said(rule: Memory, lines: list[tuple[str, set[str]]]) -> bool:
    wordings = [rule.text, str(rule.metadata.get(WRITTEN_DOWN, ""))]
    return any(
        len(words & theirs) >= _SHARE * len(words) and not conflicts.contradicts(wording, line)
        for wording in wordings
        if (words := set(conflicts.content_of(wording)))
        for line, theirs in lines
    )

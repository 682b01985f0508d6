"""Which rules Claude Code's own instructions and memory already give to a session."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import decoded, file_stamp
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.memory.text.stances import Stance, words_of
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory

# A key of a rule's metadata: the sentence in which Claude put it into CLAUDE.md or the like.
WRITTEN_DOWN = "written_down"

_IN_A_FOLDER = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_IMPORT = lazy_regex(r"(?<![\w`])@([\w~./-]+\.md)\b")
# Claude Code drops comments, imports nothing from code, and loads such a file only for its paths.
_COMMENT = lazy_regex(r"(?s)<!--.*?(?:-->|\Z)")
_CODE_BLOCK = lazy_regex(r"(?s)```.*?(?:```|\Z)")
_FOR_SOME_PATHS = lazy_regex(r"---\n(?:(?!---).*\n)*?paths:")
_MOST_FILES, _MOST_BYTES, _LONGEST_LINE = 40, 100_000, 1000
_MOST_SOUGHT = 200  # paths, be they files or not
_MEMORY_LINES = 200  # Claude Code loads no more of MEMORY.md
_SHARE = 0.75  # of a line's words, which the rule must hold


class _File:
    def __init__(self, path: Path) -> None:
        self.stamp, text = file_stamp(path), ""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    text = decoded(file.read(_MOST_BYTES), "replace")
        text = "" if _FOR_SOME_PATHS.match(text) else _COMMENT.sub("", text)
        lines = text.split("\n")[: _MEMORY_LINES if path.name == "MEMORY.md" else None]
        short = (line.strip() for line in lines if len(line) <= _LONGEST_LINE)
        statements = {one for line in short for one in (line, *sentences_of(line))}
        self._by_word: dict[Stance, list[frozenset[Stance]]] = {}
        for words in map(frozenset, map(words_of, statements)):
            for word in words:
                self._by_word.setdefault(word, []).append(words)
        imported = _IMPORT.findall(_CODE_BLOCK.sub("", text))
        names = (name for name in imported if not re.match(r"~[^/]", name))
        first = islice(dict.fromkeys(names), _MOST_FILES)
        self.imports = [path.parent / Path(name).expanduser() for name in first]

    def says(self, words: list[Stance]) -> bool:
        """A line must hold them all, each wanted or turned down alike, and few others."""
        return bool(words) and any(
            theirs.issuperset(words) and len(words) >= _SHARE * len(theirs)
            for theirs in self._by_word.get(words[0], ())
        )


class InstructionFiles:
    def __init__(self, _: Runtime) -> None:
        self._files: Recent[Path, _File] = Recent(4 * _MOST_FILES)

    async def unsaid(
        self, rules: list[Memory], folders: tuple[str, str], env: Mapping[str, str]
    ) -> list[Memory]:
        """`folders` are where the session started, and its project's."""
        files = await self._loaded(folders, env)
        return [rule for rule in rules if rule.pinned or not _is_said(rule, files)]

    async def _loaded(self, folders: tuple[str, str], env: Mapping[str, str]) -> list[_File]:
        """Only a file that has changed is read, and not on the event loop."""
        wanted = list(dict.fromkeys(islice(_instruction_files(*folders, env), _MOST_SOUGHT)))
        files: list[_File] = []
        for path in islice(wanted, _MOST_SOUGHT):  # which grows by what its files import
            if len(files) < _MOST_FILES and (stamp := file_stamp(path)):
                if not (file := self._files.get(path)) or file.stamp != stamp:
                    file = self._files[path] = await asyncio.to_thread(_File, path)
                known = set(wanted)
                wanted += [one for one in file.imports if one not in known]
                files.append(file)
        return files


def _instruction_files(start: str, project: str, env: Mapping[str, str]) -> Iterator[Path]:
    """Those that are loaded at every start."""
    own = paths.claude_folder(env)
    yield own / "CLAUDE.md"
    yield own / "projects" / re.sub(r"[^A-Za-z0-9]", "-", project or start) / "memory/MEMORY.md"
    for folder in (Path(start), *Path(start).parents):
        yield from (folder / name for name in _IN_A_FOLDER)
    for folder in (own, Path(start, ".claude")):
        yield from sorted([*folder.glob("rules/*.md"), *folder.glob("rules/*/*.md")])


def in_full(rule: Memory) -> str:
    """The user may only have asked for it to be written down, so it is shown with what was."""
    line = rule.metadata.get(WRITTEN_DOWN)
    return f'{rule.text} (Claude wrote down: "{line}")' if line else rule.text


def _is_said(rule: Memory, files: list[_File]) -> bool:
    wordings = [rule.text, str(rule.metadata.get(WRITTEN_DOWN, ""))] if files else []
    return any(file.says(words) for words in map(list, map(words_of, wordings)) for file in files)

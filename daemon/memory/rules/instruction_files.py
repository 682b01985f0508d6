"""Which rules a host's own instructions and memory already give to a session."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from claude_hooks.client.common import builtin_memory, paths
from claude_hooks.client.common.files import decoded, file_stamp
from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.memory.rules import versions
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
_SHARE = 0.75  # of a line's words, which the rule must hold
# A line of the index is more than a label if it has so many of the rule's words, or of any.
_FEWEST_SHARED, _FEWEST_OF_ITS_OWN = 2, 5
_AFTER_THE_INSTRUCTION = lazy_regex(r" (?:Why|How to apply|Applies to): |\n\n")


class _File:
    def __init__(self, path: Path) -> None:
        self.stamp, text = file_stamp(path), ""
        is_index = path.name == builtin_memory.INDEX
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    text = decoded(
                        file.read(builtin_memory.INDEX_BYTES if is_index else _MOST_BYTES),
                        "replace",
                    )
        text = "" if _FOR_SOME_PATHS.match(text) else _COMMENT.sub("", text)
        lines = text.split("\n")[: builtin_memory.INDEX_LINES if is_index else None]
        short = [line.strip() for line in lines if len(line) <= _LONGEST_LINE]
        pointers = filter(None, map(builtin_memory.pointer_in, short if is_index else ()))
        self._summaries = {
            str(path.parent.resolve() / one.file): _stems(f"{one.title}. {one.summary}")
            for one in pointers
        }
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

    def sums_up(self, rule: versions.Version) -> bool:
        """Whether it is the index, and has a telling line for the note that the rule came from."""
        summary = self._summaries.get(str(rule.metadata.get("path")), set())
        shared = summary & _stems(instruction_of(rule))
        return len(shared) >= _FEWEST_SHARED or len(summary) >= _FEWEST_OF_ITS_OWN


class InstructionFiles:
    def __init__(self, _: Runtime) -> None:
        self._files: Recent[Path, _File] = Recent(4 * _MOST_FILES)

    async def unsaid(
        self,
        rules: list[Memory],
        folders: tuple[str, str],
        env: Mapping[str, str],
        host: str = CLAUDE,
    ) -> list[Memory]:
        """`folders` are where the session started, and its project's."""
        files = await self._loaded(_instruction_files(*folders, env, host), host)
        return [rule for rule in rules if rule.pinned or not _is_said(rule, files)]

    async def _loaded(self, sought: Iterator[Path], host: str) -> list[_File]:
        """Only a file that has changed is read, and not on the event loop."""
        wanted = list(dict.fromkeys(islice(sought, _MOST_SOUGHT)))
        files: list[_File] = []
        for path in islice(wanted, _MOST_SOUGHT):  # which grows by what its files import
            if len(files) < _MOST_FILES and (stamp := file_stamp(path)):
                if not (file := self._files.get(path)) or file.stamp != stamp:
                    file = self._files[path] = await asyncio.to_thread(_File, path)
                listed = set(wanted)
                imports = file.imports if known.named(host).follows_imports else ()
                wanted += [one for one in imports if one not in listed]
                files.append(file)
        return files


def _instruction_files(
    start: str, project: str, env: Mapping[str, str], host: str
) -> Iterator[Path]:
    """Those that are loaded at every start."""
    in_project = [one for one in (Path(start), *Path(start).parents) if one.is_relative_to(project)]
    if (theirs := known.named(host).instruction_files(in_project[::-1], env)) is not None:
        yield from theirs
        return
    own = paths.claude_folder(env)
    yield own / "CLAUDE.md"
    if (builtin := builtin_memory.find(start or project, env)).is_on:
        yield builtin.folder / builtin_memory.INDEX
    for folder in (Path(start), *Path(start).parents):
        yield from (folder / name for name in _IN_A_FOLDER)
    for folder in (own, Path(start, ".claude")):
        yield from sorted([*folder.glob("rules/*.md"), *folder.glob("rules/*/*.md")])


def in_full(rule: Memory) -> str:
    """The user may only have asked for it to be written down, so it is shown with what was."""
    if is_from_a_note(rule):  # whose later paragraphs are for whoever opens it
        first, _, rest = rule.text.partition("\n\n")
        return f"{first} …" if rest and not rest.startswith("In short: ") else first
    line = rule.metadata.get(WRITTEN_DOWN)
    return f'{rule.text} (Claude wrote down: "{line}")' if line else rule.text


def is_from_a_note(rule: versions.Version) -> bool:
    """Of Claude Code's own memory, and not reworded since."""
    return (rule.source or "").startswith("agents:")


def instruction_of(rule: versions.Version) -> str:
    """Without the reason that a note gave for it."""
    return _AFTER_THE_INSTRUCTION.split(rule.text)[0] if is_from_a_note(rule) else rule.text


def _stems(text: str) -> set[str]:
    return {word.stem for word in words_of(text)}


def _is_said(rule: Memory, files: list[_File]) -> bool:
    notes = [one for one in rule.versions() if versions.holds(one) and is_from_a_note(one)]
    if any(file.sums_up(note) for note in notes for file in files):
        return True
    wordings = [instruction_of(rule), str(rule.metadata.get(WRITTEN_DOWN, ""))] if files else []
    return any(file.says(words) for words in map(list, map(words_of, wordings)) for file in files)

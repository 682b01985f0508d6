"""What a host's folder provides."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from claude_hooks.client.common.files import FileStamp
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.hosts.records import Entry
from claude_hooks.daemon.hosts.replies import Answer
from claude_hooks.daemon.hosts.requests import ApiRequest

Env = Mapping[str, str]


class Heard(NamedTuple):
    """What one run of a hook comes to."""

    events: Sequence[Event] = ()  # several for a patch to several files; none to pass over
    start_folder: str = ""
    attended: bool = True
    transcript_size: int = 0
    start_is_lost: bool = False  # so the call's own folder stands in, which the model chose


class Session(NamedTuple):
    id: str
    attended: bool


class TranscriptFile(NamedTuple):
    path: str
    session: str
    size: int
    modified: float


class Transcripts(Protocol):
    """A host's records of its sessions. All of these block.

    An offset is any number that grows along a transcript, and its size is the offset of its end.
    """

    def place(self, env: Env) -> Path:
        """Where they are kept."""

    def found_in(self, place: Path) -> Iterable[TranscriptFile]:
        """Those of this host's in a file or folder, without subagents'."""

    def session_of(self, path: str) -> str: ...

    def file_of(self, path: str) -> str:
        """That holds it on disk."""

    def size_of(self, path: str) -> int:
        """0 for one that is missing."""

    def entries(self, path: str, offset: int = 0) -> Iterator[Entry]:
        """None for one that is missing."""

    def resumes_at(self, path: str, offset: int) -> bool:
        """False if it has been rewritten since that offset was read."""

    def subagents(self, path: str) -> Iterable[tuple[str, str]]:
        """Each one's id and transcript."""

    def all_files(self, place: Path) -> Iterable[Path]:
        """In which anything that was said may stand."""

    def history(self, env: Env) -> Path:
        """The file of the prompts that were typed."""

    def usage_files(self, place: Path) -> Iterable[Path]:
        """The files in which `requests` may find any, subagents' too."""

    def stamp(self, path: Path) -> FileStamp | None:
        """Changes whenever one of those files has more to tell."""

    def beginning(self, path: Path, offset: int) -> bytes:
        """Changes if the file is replaced after that offset was read."""

    def requests(self, path: Path, offset: int) -> Iterator[tuple[ApiRequest | bool, int]]:
        """Each with the offset to go on from. True stands for no request, and False for a fault."""


class CodingAgent(Protocol):
    name: str
    label: str
    can_ask: bool  # the user, whether a tool call may run
    follows_imports: bool  # the lines of an instruction file that begin with @
    transcripts: Transcripts

    def hear(self, payload: bytes, registered_as: str, env: Env) -> Heard:
        """Raises ValueError for a malformed payload."""

    def answer(self, event: Event, answer: Answer) -> bytes:
        """What the hook prints."""

    def session_in(self, env: Env) -> Session | None:
        """From the environment of a command or an MCP server that this host has started."""

    def instruction_files(self, folders: Sequence[Path], env: Env) -> list[Path] | None:
        """That it reads in a session's folders, which are given from the top of the project down.

        None where it reads Claude Code's.
        """


def without_claude_code(env: Env) -> Env:
    """For another host, which may have been started from one of its sessions."""
    of_a_session = ("CLAUDE_CODE_", "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR")
    return {name: value for name, value in env.items() if not name.startswith(of_a_session)}

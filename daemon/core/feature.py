"""What a feature declares."""

import importlib
import math
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.client.common.optout import Kept
from claude_hooks.daemon.core.commands import Caller, Command
from claude_hooks.daemon.core.config import FeatureTable, Schema
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.kept_text import Store
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.providers.database import Migration

E = TypeVar("E", bound=Event)
E_co = TypeVar("E_co", bound=Event, covariant=True)


class Call(Struct, Generic[E_co], frozen=True):
    """One hook event and its circumstances."""

    event: E_co
    time: float
    cwd: str
    start_folder: str
    attended: bool
    transcript_size: int
    env: Mapping[str, str]  # the session's; empty for a spooled event
    elsewhere: bool = False  # the daemon cannot see its files
    start_is_lost: bool = False  # as in `Heard`
    deadline: float = math.inf  # on the monotonic clock
    kept: Kept = None  # the parts that an opt-out marker leaves on
    payload: bytes = b""  # as it came; empty for a spooled event
    host: str = CLAUDE  # its name in `hosts/known.py`
    host_pid: str = ""  # of the process that runs the session, if that is known
    # What one handler has worked out and the others need too, by its type. See `about`.
    shared: dict[type, Any] = {}

    def about(self, event: E) -> "Call[E]":
        """Another event in the same circumstances."""
        return cast("Call[E]", replace(self, event=event, shared={}))

    def __repr__(self) -> str:
        """Without the environment and the payload, which may hold secrets."""
        return f"Call({type(self.event).__name__})"


class Hook(Struct, frozen=True):
    event: type[Event]
    handler: Callable[[Runtime, Call[Any]], Coroutine[Any, Any, Reply | None]]
    matcher: str = ""  # tool names, joined by "|"
    saves: bool = False  # must not miss an event, so it also gets the spooled ones
    guards: bool = False  # `guards.on_failure` says what happens when it fails
    later: bool = False  # gives no reply, and so runs once the shim has left
    first: bool = False  # starts a program or a thread, which can run while the others do
    unconditional: bool = False  # runs under an opt-out too: the session would fail without it
    extra_seconds: Callable[[Host], float] = lambda _: 0  # added to its event's deadlines

    def handles(self, event: Event) -> bool:
        named = not self.matcher or event.matched_name in self.matcher.split("|")
        return self.event is type(event) and named


class Job(Struct, frozen=True):
    kind: str
    payload: Any  # its type
    run: Callable[[Runtime, Any], Awaitable[None]]
    long: bool = False  # `forget` does not wait for it; see `Erasures`


class Listener(Struct, frozen=True):
    """Hears what another feature tells through `Runtime.tell`."""

    signal: type
    hear: Callable[[Runtime, Any], Awaitable[None]]


class Check(Struct, frozen=True):
    """One line of `doctor`. It has a fix exactly when it has failed."""

    name: str
    finding: str
    fix: str = ""


class Preparation(Struct, frozen=True):
    """A command that the installer runs, or offers, while it is needed."""

    command: str
    needed: Callable[[Host], bool]
    after_service: bool = False
    is_for_claude: bool = False  # an offer that is of no use in another host


class InstallFlag(Struct, frozen=True):
    """A flag of the installer that stands for one of the feature's commands."""

    name: str  # as client/setup/options.py parses it, before any feature can be imported
    summary: str  # for the plan; {} stands for the flag's value
    command: str
    parameter: str = ""  # the command's, which is given that value
    arguments: Mapping[str, Any] = {}


class Skill(Struct, frozen=True):
    """A folder of client/plugin/skills, installed while its feature is on and it is usable."""

    name: str
    usable: Callable[[Host], bool] = lambda _: True


class Parts(Struct, frozen=True):
    hooks: Sequence[Hook] = ()
    commands: Sequence[Command] = ()
    command_groups: Mapping[str, str] = {}
    everyday: Mapping[str, str] = {}  # verbs, summed up for the short help
    jobs: Sequence[Job] = ()
    listeners: Sequence[Listener] = ()
    migrations: Sequence[Migration] = ()
    stores: Sequence[Store] = ()  # wherever it keeps anyone's words, for `forget`
    stores_are_derived: bool = True  # and so follow when memory takes a turn back
    start: Callable[[Runtime], Awaitable[None]] | None = None  # also after a config change
    stop: Callable[[Runtime], Awaitable[None]] | None = None
    checks: Callable[[Host], Iterable[Check]] | None = None
    live_checks: Callable[[Runtime], Awaitable[Iterable[Check]]] | None = None
    # What `enable` sets up outside the state folder, and `disable` or uninstalling undoes.
    wire: Callable[[Host, Caller], Awaitable[None]] | None = None
    unwire: Callable[[Host], str] | None = None  # returns a remark, if there was anything to undo
    preparations: Sequence[Preparation] = ()  # offline commands
    dialogue: str = ""  # an offline command with which the installer sets the feature up
    offers: Sequence[Preparation] = ()  # after the first install
    demonstration: str = ""  # a command with which the installer shows the feature at work


class Adapter(Struct, frozen=True):
    """Commands for another product's users, which cost nothing until one of them is asked for."""

    prefixes: tuple[str, ...]  # with which their names begin, as do those of their tools
    load: Callable[[], Sequence[Command]]


class Feature(Struct, frozen=True):
    """Cheap to import. `load` brings in the code, and is called only if the feature is on."""

    name: str
    summary: str
    load: Callable[[], Parts]
    config: type[FeatureTable] | None = None  # without a table of its own it is always on
    other_tables: Schema = {}
    group: str = "core"  # for `install --groups`
    part: str | None = None  # the name under which an opt-out marker can keep it
    verbs: Sequence[str] = ()  # its commands' first words besides its name, for when it is off
    holds_spool: bool = False  # while it cannot start, events are spooled and wait for it
    when_off: Callable[[Host], None] | None = None  # runs in place of its start
    offer: str = ""  # the question with which a first install offers to turn it on
    install_flags: Sequence[InstallFlag] = ()  # each also turns it on
    skills: Sequence[Skill] = ()
    adapter: Adapter | None = None  # given by the registry


def parts_in(package: str) -> Callable[[], Parts]:
    """The usual `Feature.load`: it takes PARTS from the package's parts.py."""

    def load() -> Parts:
        parts: Parts = importlib.import_module(f"{package}.parts").PARTS
        return parts

    return load


class CommandsIn(Sequence[Command]):
    """A module's COMMANDS, imported when one is first asked for, since no hook needs them."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __len__(self) -> int:
        return len(self._commands)

    def __getitem__(self, index: Any) -> Any:
        return self._commands[index]

    @cached_property
    def _commands(self) -> Sequence[Command]:
        commands: Sequence[Command] = importlib.import_module(self._module).COMMANDS
        return commands

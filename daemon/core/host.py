"""The features and their configuration: all that a command has when the daemon is down."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.common.redact import mask_known
from claude_hooks.daemon.core import views
from claude_hooks.daemon.core.commands import Caller, Command
from claude_hooks.daemon.core.config import CORE_TABLES, Config, ConfigFile, General
from claude_hooks.daemon.core.feature import Feature, Parts
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.hosts.claude.decoding import decode
from claude_hooks.providers.errors import ProviderError


class CommandRequest(msgspec.Struct):
    command: str
    cwd: str
    arguments: dict[str, Any] = {}
    env: dict[str, str] = {}
    json: bool = True
    tool: bool = False
    view: str = ""


class Host:
    def __init__(self, state: State, features: Sequence[Feature]) -> None:
        self.state = state
        self.features = features
        self.assumed_groups: set[str] = set()  # as if they were on, for planning an install
        schema = dict(CORE_TABLES)
        for feature in features:
            schema |= {feature.name: feature.config} if feature.config else {}
            schema |= feature.other_tables
        self.config_file = ConfigFile(state, schema)

    @property
    def config(self) -> Config:
        return self.config_file.current

    def is_enabled(self, feature: Feature) -> bool:
        if feature.group in self.assumed_groups:
            return True
        return feature.config is None or self.config[feature.config].enabled

    def active(self) -> list[tuple[Feature, Parts]]:
        """The features at work, in registry order."""
        return [(feature, feature.load()) for feature in self.features if self.is_enabled(feature)]

    def command(self, name: str) -> Command:
        for parts in self._likeliest_first():
            for command in parts.commands:
                if command.name == name:
                    return command
        raise UserError(f"there is no command `{name}`; is it on in `claude-hooks features`?")

    async def run_command(self, body: bytes, send: Any, receive_chunk: Any = None) -> None:
        """The boundary of a command: it ends with one message, a result or an error."""
        try:
            request = decode(body, CommandRequest)
            command = self._tool(request) if request.tool else self.command(request.command)
            if views.is_elsewhere(request.view) and not self._needs_no_folder(command):
                raise UserError(f"{views.UNSEEN}; {views.FIX}")
            arguments = command.from_tool(request.arguments) if request.tool else request.arguments
            caller = Caller(
                request.cwd, request.env, request.json, send, receive_chunk, request.tool
            )
            report = await command.function(self, caller, **command.bind(arguments))
            result = report.data if request.json else report.text
            if request.tool:
                result = _without_known_secrets(msgspec.to_builtins(result))
            await send({"result": result, "exit_code": report.exit_code})
        except ConnectionError:
            raise
        except (UserError, ProviderError, OSError) as error:
            await send({"error": str(error)})
        except Exception as error:
            log.exception("a command failed")
            await send({"error": f"{type(error).__name__}: {error}; see `claude-hooks doctor`"})

    def refuse_if_opted_out(self, caller: Caller, folder: str) -> None:
        """For a tool that a model can point at another folder than its session's."""
        marker = self.config[General].disable_marker_filename
        if caller.is_model and optout.kept_in(folder, marker) is not None:
            raise UserError(f"the user has turned claude-hooks off in {folder}")

    def _needs_no_folder(self, command: Command) -> bool:
        """As with `doctor` and `status`, and all else of a feature that no opt-out governs."""
        return any(one.part is None and command in parts.commands for one, parts in self.active())

    def _likeliest_first(self) -> Iterator[Parts]:
        """Loads no more than it must: most offline commands belong to the last feature."""
        return (one.load() for one in reversed(self.features) if self.is_enabled(one))

    def _tool(self, request: CommandRequest) -> Command:
        """A model's call is part of a session, so opt-outs bind it as they bind hooks."""
        kept = optout.kept_in(request.cwd, self.config[General].disable_marker_filename)
        for feature, parts in self.active():
            for command in parts.commands:
                if command.tool and command.tool.name == request.command:
                    if optout.is_disabled(request.env) or not optout.allows(kept, feature.part):
                        raise UserError(f"the user has turned {feature.name} off here")
                    return command
        raise UserError(f"there is no tool {request.command}")


def _without_known_secrets(value: Any) -> Any:
    """A tool's result goes to a model, and may hold text from before a secret was learnt."""
    if isinstance(value, dict):
        return {name: _without_known_secrets(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_known_secrets, value))
    return mask_known(value) if isinstance(value, str) else value

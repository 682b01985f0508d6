"""The state folder and the configuration: all that a command has when the daemon is down."""

from typing import Any, TypeVar

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.config import Config, ConfigFile, General, Schema

S = TypeVar("S")


class Host:
    def __init__(self, state: State, schema: Schema) -> None:
        self.state = state
        self.config_file = ConfigFile(state, schema)
        self._services: dict[object, Any] = {}

    @property
    def config(self) -> Config:
        return self.config_file.current

    def provide(self, kind: type[S], service: S) -> None:
        """For a service that only the host's maker can build, as with the set of features."""
        self._services[kind] = service

    def provided(self, kind: type[S]) -> S:
        service: S = self._services[kind]
        return service

    def refuse_if_opted_out(self, caller: Caller, folder: str) -> None:
        """For a tool that a model can point at another folder than its session's."""
        marker = self.config[General].disable_marker_filename
        if caller.is_model and optout.kept_in(folder, marker) is not None:
            raise UserError(f"the user has turned claude-hooks off in {folder}")

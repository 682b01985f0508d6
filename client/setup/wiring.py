"""Turning the events that features want into entries in settings.json."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import paths
from ..paths import State
from . import entries, environment, settings
from .entries import Registration
from .plan import Step


def plan(state: State, wanted: Iterable[Registration], *, managed: bool = False) -> list[Step]:
    python = environment.lasting(Path(sys.executable), managed)
    client_folder = environment.lasting(Path(__file__).parents[1], managed)
    groups = {
        one.event: entries.group_for(one, str(python), str(client_folder), str(state))
        for one in wanted
    }
    return settings.plan_hooks(state, paths.settings_file(), groups)


def registered_commands(env: Mapping[str, str] = os.environ) -> dict[str, list[str]]:
    return dict(entries.registered(settings.load(paths.settings_file(env))))

"""Wiring besides our own entries that would handle the same events."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import entries, settings


class Duplicate(NamedTuple):
    finding: str
    fix: str


def has_plugin(env: Mapping[str, str] = os.environ) -> bool:
    plugins = None
    with suppress(UserError):
        plugins = settings.load(paths.settings_file(env)).get("enabledPlugins")
    named = plugins.items() if isinstance(plugins, dict) else ()
    return any(on and name.startswith("hooks-memory@") for name, on in named)


def found(folder: str = ".") -> Iterator[Duplicate]:
    own = paths.settings_file()
    others = [Path(folder, ".claude", name) for name in ("settings.json", "settings.local.json")]
    for path in dict.fromkeys(path.resolve() for path in (own, *others)):
        with suppress(UserError, OSError):
            loaded = settings.load(path)
            if path != own.resolve() and any(entries.registered(loaded)):
                yield Duplicate(f"{path} registers our hooks too", "remove them from that file")
            commands = [
                str(hook.get("command", "")).replace("\\", "/")
                for _, hook in entries.all_hooks(loaded)
            ]
            if any(re.search(r"(^|/)claude-hook(\.\w+)?[\"']?( |$)", one) for one in commands):
                finding = f"{path} also runs `claude-hook`, so events are handled twice"
                yield Duplicate(
                    finding, "remove those entries, which may be those of mann1x/claude-hooks"
                )

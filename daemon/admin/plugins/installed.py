"""The plugins that Claude Code has installed, and what each holds."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup.settings import parse_object

KINDS = ("skills", "agents", "commands")


class Plugin(Struct, frozen=True):
    id: str  # NAME@MARKETPLACE
    folder: Path
    settings: Path  # the file that turns it on

    @property
    def name(self) -> str:
        return self.id.partition("@")[0]

    def pieces(self) -> Iterator[tuple[str, Path]]:
        """Each skill's folder and each agent's or command's file, with its kind."""
        manifest = _object(self.folder / ".claude-plugin" / "plugin.json")
        for kind in KINDS:
            named = manifest.get(kind)
            places = [kind, *(named if isinstance(named, list) else [named])]
            found: list[Path] = []
            for place in ((self.folder / one).resolve() for one in places if isinstance(one, str)):
                if kind == "skills":
                    found += [
                        one.parent for one in (*place.glob("SKILL.md"), *place.glob("*/SKILL.md"))
                    ]
                else:
                    found += [place] if place.is_file() else place.rglob("*.md")
            inside = (
                one for one in sorted(set(found)) if one.resolve().is_relative_to(self.folder)
            )
            yield from ((kind, one) for one in inside)


def find(claude_folder: Path, name: str) -> Plugin:
    listed = _object(claude_folder / "plugins" / "installed_plugins.json").get("plugins")
    listed = listed if isinstance(listed, dict) else {}
    fitting = [one for one in listed if name in (one, one.partition("@")[0])]
    if len(fitting) != 1:
        raise UserError(
            f"name one installed plugin; there are: {', '.join(fitting or listed) or 'none'}"
        )
    installs = listed[fitting[0]]
    installs = installs if isinstance(installs, list) else [installs]
    install = next((one for one in installs if one.get("scope", "user") == "user"), None)
    if install is None:
        raise UserError(
            f"{fitting[0]} is installed for projects only, whose settings are not ours to change"
        )
    if not (folder := Path(install.get("installPath") or "\0")).is_dir():
        raise UserError(f"the files of {fitting[0]} are gone; install it again")
    return Plugin(fitting[0], folder.resolve(), claude_folder / "settings.json")


def _object(path: Path) -> dict[str, object]:
    return parse_object(path, path.read_bytes() if path.exists() else None)

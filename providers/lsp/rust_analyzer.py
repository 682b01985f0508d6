"""What rust-analyzer needs beyond the protocol."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from claude_hooks.providers.lsp.framing import Json

NAME = "rust-analyzer"
_MOST_WORKSPACES = 10


def is_run_by(command: Sequence[str]) -> bool:
    return any(Path(word).stem == NAME for word in command)


def with_defaults(options: Json, root: Path, files: Iterable[str]) -> Json:
    # Its own `cargo check` speaks of the file on disk, whatever version it was shown.
    defaults: Json = {"checkOnSave": False}
    crates = {path.parent for path in map(Path, files) if path.name == "Cargo.toml"}
    crates = {one for one in crates if one.is_relative_to(root)}
    if crates and root not in crates:  # by itself it looks only one folder down
        tops = sorted(one for one in crates if crates.isdisjoint(one.parents))
        defaults["linkedProjects"] = [str(one / "Cargo.toml") for one in tops[:_MOST_WORKSPACES]]
    options, settings = defaults | options, options.get("settings")
    if isinstance(settings, dict) and isinstance(own := settings.get(NAME), dict):
        # Once it has asked for these, they replace the options.
        options["settings"] = settings | {NAME: {key: options[key] for key in defaults} | own}
    return options


def fault_in(status: Json) -> str:
    """What it could not load. It still answers for the rest."""
    if status.get("health") != "error":
        return ""
    first = str(status.get("message")).partition(".")[0]  # the rest often blames another crate
    return f"{first[:200]} (`cargo metadata` beside each Cargo.toml shows why)"

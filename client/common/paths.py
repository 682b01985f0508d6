"""Where our files and Claude Code's files live."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

HOME_VARIABLE = "USERPROFILE" if os.name == "nt" else "HOME"


def claude_folder(env: Mapping[str, str] = os.environ) -> Path:
    return from_env("CLAUDE_CONFIG_DIR", env) or home(env) / ".claude"


def settings_file(env: Mapping[str, str] = os.environ) -> Path:
    return claude_folder(env) / "settings.json"


def claude_json(env: Mapping[str, str] = os.environ) -> Path:
    """Where Claude Code lists the user's MCP servers."""
    return (from_env("CLAUDE_CONFIG_DIR", env) or home(env)) / ".claude.json"


def default_state_folder() -> Path:
    return Path.home() / ".claude" / "claude-hooks"


def commands_folder() -> Path:
    return Path.home() / ".local" / "bin"


def environments_folder() -> Path:
    """An installed program knows its own, whatever XDG_DATA_HOME says in this shell."""
    named, installed = from_env("XDG_DATA_HOME"), _linked_environments()
    if installed and (not named or Path(sys.prefix).resolve().is_relative_to(installed.resolve())):
        return installed
    return (named or Path.home() / ".local" / "share") / "claude-hooks"


def _linked_environments() -> Path | None:
    command = commands_folder() / "claude-hooks"
    if command.is_symlink() and command.readlink().match("claude-hooks/current/bin/claude-hooks"):
        folder = command.readlink().parents[2]
        return folder if folder.is_absolute() and folder.is_dir() else None
    return None


def current_environment() -> Path:
    """A link to the environment in use. Replacing it switches versions in one step."""
    return environments_folder() / "current"


def account_home() -> str:
    """Whatever the environment says."""
    if sys.platform == "win32":
        import ctypes

        folder = ctypes.create_unicode_buffer(1024)
        ctypes.windll.shell32.SHGetFolderPathW(None, 40, None, 0, folder)  # CSIDL_PROFILE
        return folder.value
    import pwd

    return pwd.getpwuid(os.getuid()).pw_dir


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get(HOME_VARIABLE) or Path.home())


def from_env(name: str, env: Mapping[str, str] = os.environ) -> Path | None:
    value = env.get(name)
    return Path(value).expanduser().absolute() if value else None


class State:
    """The state folder. Each file that is made in it is listed in setup/state_files.py."""

    def __init__(self, root: str | Path | None = None) -> None:
        chosen = root or from_env("CLAUDE_HOOKS_HOME") or default_state_folder()
        # Resolved, because the socket's address is derived from this spelling.
        self.root = Path(chosen).resolve()
        self.config = self.root / "config.toml"
        self.last_good_config = self.root / "config.last-good.toml"
        self.secrets = self.root / "secrets.json"
        self.known_secrets = self.root / "known-secrets"
        self.overrides = self.root / "remote-flags.json"
        self.mcp_token = self.root / "mcp-token"
        self.problems = self.root / "problems.json"
        self.install_record = self.root / "install.json"
        self.database = self.root / "state.db"
        self.log = self.root / "daemon.log"
        self.models = self.root / "models"
        self.spool = self.root / "spool"
        self.sessions = self.root / "sessions"
        self.following_since = self.root / "following-since"
        self.run = self.root / "run"
        self.lock = self.run / "daemon.lock"
        self.stopped = self.run / "stopped"
        self.starts = self.run / "starts"
        self.ready = self.run / "ready"
        self.upgrading = self.run / "upgrading"
        self.unanswered = self.run / "unanswered"
        self.service = self.root / "service"  # names the manager that runs the daemon
        self.network = self.root / "network.json"  # the proxy variables for that service
        self.successor = self.root / "successor"  # names the Python of a newer installation
        self.backups = self.root / "backups"
        self.stderr = self.run / "stderr"

    def __str__(self) -> str:
        return str(self.root)

    def create(self) -> None:
        for folder in (self.root, self.run, self.spool):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

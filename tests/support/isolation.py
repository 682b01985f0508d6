"""An environment that cannot reach the real home or the real Claude Code."""

import fcntl
import os
from pathlib import Path

from claude_hooks.providers.embedding import minilm
from claude_hooks.providers.embedding.builtin.download import download

CHECKOUT = Path(__file__).resolve().parents[2]
COMPONENTS = CHECKOUT / ".components"

_DROPPED = ("CLAUDE", "ANTHROPIC", "XDG_", "DBUS_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def isolate(home):
    """Changes this process for good, so that whatever it starts is isolated too."""
    env = os.environ
    for candidate in (".config/pip/pip.conf", ".pip/pip.conf"):
        if (Path.home() / candidate).exists():
            env.setdefault("PIP_CONFIG_FILE", str(Path.home() / candidate))
    env.setdefault("HF_HOME", str(COMPONENTS / "cache" / "huggingface"))
    env.setdefault("PIP_CACHE_DIR", str(COMPONENTS / "cache" / "pip"))
    for name in [name for name in env if name.startswith(_DROPPED)]:
        del env[name]
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of a thousand commands would compile anew
    env["HOME"] = str(home)
    env["PATH"] = os.pathsep.join(
        folder for folder in os.get_exec_path() if not Path(folder, "claude").exists()
    )
    env["GIT_CONFIG_NOSYSTEM"] = "1"
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = "test", "test@example.invalid"


def shared_model():
    """The real model, downloaded once for all tests and benchmarks."""
    folder = COMPONENTS / minilm.NAME
    folder.mkdir(parents=True, exist_ok=True)
    with (COMPONENTS / "model.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        minilm.download(folder, lambda done, total: None)
        download(COMPONENTS / "builtin-model", lambda done, total: None)
    return folder

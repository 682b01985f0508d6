"""An environment that cannot reach the real home or the real Claude Code."""

import os
from pathlib import Path

from claude_hooks.providers.embedding import ModelError, minilm
from claude_hooks.providers.embedding.builtin import download, files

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
    folder = COMPONENTS / "builtin-model"
    if not files.is_whole(folder, quickly=True):
        published_model()
        download.download(folder, lambda done, total: None)
    return folder


def published_model():
    """The publisher's files, in the hub's cache, where the installers under test find them too."""
    names = [download.TOKENIZER.path, download.WEIGHTS.path]
    return _from_hub(download.REPOSITORY, download.REVISION, names)


def earlier_model():
    """all-MiniLM-L6-v2, in the layout that 0.2.0 downloaded."""
    names = ["onnx/model_quantized.onnx", "tokenizer.json"]
    return _from_hub(f"Xenova/{minilm.NAME}", "751bff37182d3f1213fa05d7196b954e230abad9", names)


def _from_hub(repository, revision, names):
    """The folder of the last of `names`."""
    from huggingface_hub import hf_hub_download  # which reads HF_HOME at import

    try:
        paths = [hf_hub_download(repository, one, revision=revision, token=False) for one in names]
    except Exception as error:
        raise ModelError(f"could not download {repository} ({error})") from error
    return Path(paths[-1]).parent

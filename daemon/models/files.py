"""Where the engine and its GGUF files are, and where they come from."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.models.config import LlamafileConfig
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.llamafile import Launch

EMBEDDING = "embedding"  # the embedder's label
_DEFAULTS = LlamafileConfig()
_PUBLISHED_SHA256 = {
    _DEFAULTS.binary_url: "d579f61dcd3a306f518e6d90e599d77793ed5f09543023d09c96ad35fcfa63f0",
    _DEFAULTS.embedding_url: "06507c7b42688469c4e7298b0a1e16deff06caf291cf0a5b278c308249c3e439",
}
_EMBEDDING_CONTEXT = 512  # twice a passage


class ModelFile(Struct, frozen=True):
    path: Path
    url: str
    sha256: str
    pin: str  # the config key of its checksum


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def engine_file(host: Host) -> ModelFile:
    config = host.config[LlamafileConfig]
    given, url = config.binary, config.binary_url
    if given and "/" not in given:
        given = shutil.which(given) or given
    elif not given and url == _DEFAULTS.binary_url and not _place(host, "", url).exists():
        given = shutil.which("llamafile") or shutil.which("llama-server") or ""
    file = _file(host, given, url, config.binary_sha256, "llamafile.binary_sha256")
    needs_suffix = os.name == "nt" and not given and file.path.suffix != ".exe"
    return replace(file, path=Path(f"{file.path}.exe")) if needs_suffix else file


def model_file(host: Host, label: str) -> ModelFile:
    config = host.config[LlamafileConfig]
    if label == EMBEDDING:
        given, url, sha256 = config.embedding_model, config.embedding_url, config.embedding_sha256
        pin = "llamafile.embedding_sha256"
    elif label in config.models:
        given, url, sha256 = config.models[label].gguf, "", config.models[label].sha256
        pin = f"llamafile.models.{label}.sha256"
    else:
        raise RefusedError(f"there is no local model {label}; see `claude-hooks models list`")
    given, url = ("", given) if is_url(given) else (given, url)
    return _file(host, given, url, sha256, pin)


def launch_of(host: Host, label: str) -> Launch:
    config, binary = host.config[LlamafileConfig], engine_file(host).path
    gguf = model_file(host, label).path
    if label == EMBEDDING:
        return Launch(binary, gguf, True, _EMBEDDING_CONTEXT, 0, config.threads)
    model = config.models[label]
    return Launch(binary, gguf, False, model.ctx, model.port, config.threads)


def downloads(host: Host) -> Path:
    return host.state.models / "llamafile"


def _file(host: Host, given: str, url: str, sha256: str, pin: str) -> ModelFile:
    """Our default download never goes under a name of the user's, which may be a slip."""
    if given and url in (_DEFAULTS.binary_url, _DEFAULTS.embedding_url):
        return ModelFile(_place(host, given, url), "", "", pin)
    return ModelFile(_place(host, given, url), url, sha256 or _PUBLISHED_SHA256.get(url, ""), pin)


def _place(host: Host, given: str, url: str) -> Path:
    if given:
        return host.state.root / Path(given).expanduser()
    name = re.sub(r"[^\w.-]", "_", unquote(urlsplit(url).path.rpartition("/")[2])).strip(".")
    return downloads(host) / hashlib.sha256(url.encode()).hexdigest()[:8] / (name[-100:] or "file")


def labels_in_use(host: Host) -> list[str]:
    embedding, config = host.config[EmbeddingConfig], host.config[LlamafileConfig]
    embeds = "llamafile" in (embedding.primary, embedding.fallback) or config.embedding_model
    return ([EMBEDDING] if embeds or config.embedding_sha256 else []) + list(config.models)

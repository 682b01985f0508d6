"""The `models` commands, which are also `claude-hooks-models`."""

import re
import shutil
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from claude_hooks.client import rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models import downloads, files
from claude_hooks.daemon.models.config import LABEL, SHA256, LlamafileConfig, LocalModel
from claude_hooks.daemon.models.engines import Engines
from claude_hooks.daemon.models.files import EMBEDDING
from claude_hooks.providers.llamafile import gguf_fault

Label = Annotated[str, Meta(description="The model's label.")]


async def add(
    host: Host,
    caller: Caller,
    label: Annotated[str, Meta(description="It is then addressed as llamafile://LABEL.")],
    *,
    gguf: Annotated[str, Meta(title="PATH|URL", description="The model's file.")],
    sha256: Annotated[str, Meta(title="H", description="The file's checksum.")] = "",
    ctx: Annotated[int, Meta(ge=64, title="N", description="The context length.")] = 8192,
    port: Annotated[int, Meta(ge=0, le=65535, title="N", description="Else any free one.")] = 0,
    idle: Annotated[
        float | None,
        Meta(title="S", description="Its own llamafile.idle_seconds."),
    ] = None,
) -> Report:
    """Add a chat model."""
    known = host.config[LlamafileConfig].models
    if not re.fullmatch(LABEL, label) or label == EMBEDDING:
        raise UserError(f"a label takes letters, digits, - and _, and cannot be `{EMBEDDING}`")
    if label in known:
        raise UserError(f"{label} exists; run `claude-hooks models remove {label}` first")
    if holder := next((name for name, one in known.items() if port and one.port == port), None):
        raise UserError(f"{holder} has port {port}; choose another")
    if not re.fullmatch(SHA256, sha256 := sha256.strip().lower().removeprefix("sha256:")):
        raise UserError("--sha256 takes 64 hexadecimal digits")
    if not files.is_url(gguf):
        gguf = str(path := caller.path(gguf))
        if fault := gguf_fault(path):
            raise UserError(fault)
        if sha256:
            await downloads.verify(path, sha256, "nothing was added")
    model = msgspec.to_builtins(LocalModel(gguf, sha256, ctx, port, idle))
    config_editing.write(host, {f"llamafile.models.{label}": model})
    launch = files.launch_of(host, label)
    lacking = not (launch.gguf.exists() and launch.binary.exists())
    advice = f" Run `claude-hooks models pull {label}` to get what it needs." if lacking else ""
    return Report({"label": label} | model, f"Added llamafile://{label}.{advice}")


async def list_models(host: Host, caller: Caller) -> Report:
    """List the models, and whether each is running."""
    config, live = (
        host.config[LlamafileConfig],
        rpc.call_if_running(host.state, "models running") or {},
    )
    rows: list[dict[str, Any]] = []
    for label in files.labels_in_use(host):
        launch = files.launch_of(host, label)
        rows.append(
            {
                "label": label,
                "state": "stopped" if launch.gguf.exists() else "missing",
                "gguf": str(launch.gguf),
                "ctx": launch.context,
                "port": launch.port or None,
                "idle": config.idle_seconds_of(label),
            }
            | live.get(label, {})
        )
    lines = [
        f"{row['label']:<16} {row['state']:<9} ctx {row['ctx']:<6} idle {row['idle']:<5g} "
        + f"port {row['port'] or '-':<6} {row['gguf']}"
        + (f"\n  {row['fault']}" if row.get("fault") else "")
        for row in rows
    ]
    return Report(rows, "\n".join(lines) or "No models; see `claude-hooks models add --help`.")


async def running(runtime: Runtime, caller: Caller) -> Report:
    """Describe the engines that are up or failing."""
    found: dict[str, dict[str, Any]] = {}
    for label, engine in runtime.service(Engines).by_label.items():
        if server := engine.running:
            device = "auto" if server.gpu else "cpu"
            found[label] = {"state": "running", "port": server.port, "device": device}
        elif engine.is_live:
            found[label] = {"state": "starting"}
        elif engine.crashes:
            found[label] = {"state": "failed", "fault": engine.last_fault}
    return Report(found)


async def remove(host: Host, caller: Caller, label: Label) -> Report:
    """Remove a chat model, and its file if that was pulled."""
    if label == EMBEDDING:
        raise UserError("that is the embedder; change embedding.primary or embedding.fallback")
    file = files.model_file(host, label)
    config_editing.write(host, {f"llamafile.models.{label}": None})
    rpc.call_if_running(host.state, "ping")  # the daemon reads the config, and stops the engine
    used = {files.model_file(host, one).path for one in [*files.labels_in_use(host), EMBEDDING]}
    if file.url and file.path not in used:
        with suppress(FileNotFoundError):
            shutil.rmtree(file.path.parent)
    return Report({"label": label}, f"Removed {label}.")


async def start(runtime: Runtime, caller: Caller, label: Label = EMBEDDING) -> Report:
    """Start a model's engine now, and wait until it is ready."""
    engines = runtime.service(Engines)
    if label in engines.by_label:
        engines.by_label[label].forgive()
    async with engines.client(label) as client:
        port = int(client.place.rpartition(":")[2])
    return Report({"label": label, "port": port}, f"{label} is running on port {port}.")


async def stop(
    runtime: Runtime,
    caller: Caller,
    label: Annotated[str | None, Meta(description="Only this model's.")] = None,
) -> Report:
    """Stop the engines. Each starts again when it is needed."""
    if label:
        files.model_file(runtime, label)
    engines = runtime.service(Engines).by_label
    stopped = {name: one for name, one in engines.items() if one.is_live and label in (None, name)}
    for engine in stopped.values():
        await engine.stop()
    text = f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running."
    return Report({"stopped": list(stopped)}, text)


async def pull(
    host: Host,
    caller: Caller,
    label: Annotated[str | None, Meta(description="Only this model, or `embedding`.")] = None,
    *,
    yes: Annotated[bool, Meta(description="Pin an unknown checksum without asking.")] = False,
) -> Report:
    """Download the engine and the models' files. It resumes, and verifies each SHA-256."""
    wanted = [label] if label else files.labels_in_use(host) or [EMBEDDING]
    models = [files.model_file(host, one) for one in wanted]
    host.state.create()
    said = [await downloads.pull(host, caller, files.engine_file(host), program=True, yes=yes)]
    said += [await downloads.pull(host, caller, file, program=False, yes=yes) for file in models]
    return Report([str(one.path) for one in (files.engine_file(host), *models)], "\n".join(said))

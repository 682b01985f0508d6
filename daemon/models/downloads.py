"""Fetching the engine and GGUF files. Nothing gets its name before its checksum is accepted."""

import asyncio
from functools import partial
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.models.files import ModelFile, downloads
from claude_hooks.providers.download import download, edition_of, sha256_of
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.llamafile import gguf_fault, is_program


async def pull(host: Host, caller: Caller, file: ModelFile, *, program: bool, yes: bool) -> str:
    """Returns what became of it. `yes` accepts an unknown checksum without asking."""
    if file.path.exists():
        # A file of the user's own is not the one that the URL's checksum is for.
        if file.sha256 and (file.path.is_relative_to(downloads(host)) or not file.url):
            await verify(file.path, file.sha256, f"delete it and pull again, or change {file.pin}")
        return f"{file.path} is there."
    if not file.url:
        raise UserError(f"there is no file {file.path}; correct that path in the config")
    part = file.path.with_name(f"{file.path.name}.part")
    await _download(caller, file, part)
    try:
        if file.sha256:
            await verify(part, file.sha256, f"it was deleted; check the URL and {file.pin}")
        if not is_program(part) if program else gguf_fault(part):
            kind = "program" if program else "GGUF file"
            raise UserError(f"what was downloaded as {file.path.name} is no {kind}; check the URL")
    except UserError:
        part.unlink()
        raise
    if not file.sha256:
        await _pin(host, caller, file, part, yes)
    part.chmod(0o700 if program else 0o600)
    part.replace(file.path)
    edition_of(part).unlink(missing_ok=True)
    return f"Pulled {file.path}"


async def _download(caller: Caller, file: ModelFile, part: Path) -> None:
    from claude_hooks.client.setup.socks_bridge import Bridges  # not at the daemon's start

    with Bridges() as bridges:
        try:
            await download(file.url, part, partial(caller.progress, file.path.name), bridges.env)
        except ProviderError as error:
            raise UserError(
                f"{file.path.name} could not be downloaded: {bridges.fault or error};"
                " `claude-hooks models pull` resumes"
            ) from None


async def verify(path: Path, wanted: str, fix: str) -> None:
    if (found := await asyncio.to_thread(sha256_of, path)) != wanted.lower():
        raise UserError(f"{path} has the SHA-256 {found}, not {wanted}; {fix}")


async def _pin(host: Host, caller: Caller, file: ModelFile, part: Path, yes: bool) -> None:
    found = await asyncio.to_thread(sha256_of, part)
    await caller.note(f"No checksum is known for {file.path.name}. Its SHA-256 is\n  {found}")
    question = "Compare it with the publisher's. Trust this file and pin its checksum?"
    if not yes and not await caller.confirm(question, default=False):
        raise UserError(f"{file.path.name} was not accepted; set {file.pin} or add --yes")
    config_editing.write(host, {file.pin: found})

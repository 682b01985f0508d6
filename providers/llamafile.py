"""Starting a llamafile, or a plain llama-server, on loopback behind a key of its own."""

import asyncio
import os
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import ProviderError, RefusedError
from claude_hooks.providers.http import Http, bearer

_LLAMAFILE_MAGIC = (b"MZqFpD", b"jartsr")
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_START_SECONDS = 300
# A detached daemon's environment is already bare; one run by hand may hold credentials.
_PASSED_ON = ("HOME", "PATH", "TMPDIR", "LANG", "LD_", "CUDA", "HIP", "ROCM", "GGML_", "VK_")
_PASSED_ON_WINDOWS = ("SYSTEMROOT", "USERPROFILE", "TEMP", "TMP")


@dataclass(frozen=True)
class Launch:
    binary: Path
    gguf: Path
    embeds: bool
    context: int
    port: int = 0  # any free one
    threads: int = 0


class LlamafileServer:
    def __init__(self, child: Child, port: int, key: str, gpu: bool) -> None:
        self.child, self.port, self.gpu = child, port, gpu
        self.http = Http(f"http://127.0.0.1:{port}/v1", bearer(key))

    async def stop(self) -> None:
        await self.http.aclose()
        await self.child.stop()


def fault_in(launch: Launch) -> str:
    """What can be told without starting it."""
    if not launch.binary.is_file():
        return f"there is no engine at {launch.binary}"
    return gguf_fault(launch.gguf)


def gguf_fault(path: Path) -> str:
    if not path.is_file():
        return f"there is no model file {path}"
    return "" if _start_of(path).startswith(b"GGUF") else f"{path} is not a GGUF file"


def is_program(path: Path) -> bool:
    return _start_of(path).startswith((*_LLAMAFILE_MAGIC, b"\x7fELF", b"#!", b"MZ", *_MACH_O))


async def start(launch: Launch, *, gpu: bool) -> LlamafileServer:
    """Returns once it is healthy."""
    port, key = _free_port(launch.port), secrets.token_urlsafe(24)
    env = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_PASSED_ON + _PASSED_ON_WINDOWS)
    }
    # The key is in the environment, since other users can read a command line.
    child = await Child.start(command(launch, port, gpu), env | {"LLAMA_API_KEY": key}, Path("/"))
    server = LlamafileServer(child, port, key, gpu)
    try:
        async with asyncio.timeout(_START_SECONDS):
            while not await _is_healthy(server):
                if (await asyncio.wait([child.ended], timeout=0.02))[0]:
                    raise RefusedError(f"the engine ended with {child.last_words}")
    except BaseException as error:
        await server.stop()
        if isinstance(error, TimeoutError):
            raise RefusedError(f"the engine was not ready in {_START_SECONDS} s") from None
        raise
    return server


def command(launch: Launch, port: int, gpu: bool) -> list[str]:
    """Few flags, since they drift from one release to the next."""
    if _start_of(launch.binary).startswith(_LLAMAFILE_MAGIC):  # a shell script with no #! line
        shell = ["/bin/sh"] if os.name != "nt" else []
        words = [*shell, str(launch.binary), "--server", "--gpu", "auto" if gpu else "disable"]
    else:
        words = [str(launch.binary), *([] if gpu else ["--device", "none"])]
    words += ["-m", str(launch.gguf), "--host", "127.0.0.1", "--port", str(port), "--no-slots"]
    words += ["-ngl", "999" if gpu else "0", "-np", "1", "-c", str(launch.context)]
    words += ["--cache-ram", "0", *(["-t", str(launch.threads)] if launch.threads else [])]
    if launch.embeds:
        words += ["--embedding", "-b", str(launch.context), "-ub", str(launch.context)]
    return words


async def _is_healthy(server: LlamafileServer) -> bool:
    with suppress(ProviderError, TimeoutError):
        async with asyncio.timeout(2):
            await server.http.json("GET", "/health", None, object)
        return True
    return False


def _free_port(wanted: int) -> int:
    """Checked first, or whatever else listens there would be taken for ours and get its key."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError as error:
            raise RefusedError(f"port {wanted} cannot be used ({error.strerror})") from None
        return int(probe.getsockname()[1])


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise RefusedError(f"cannot read {path}: {error.strerror}") from None

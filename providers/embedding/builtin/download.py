"""Fetching the publisher's files, checking them against their pins, and converting them."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from claude_hooks.providers.download import sha256_of
from claude_hooks.providers.embedding import ModelError
from claude_hooks.providers.embedding.builtin import NAME, files

REPOSITORY = f"ibm-granite/{NAME}"
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"

_WORK_FOLDER = "unfinished"


@dataclass(frozen=True)
class PinnedFile:
    path: str
    size: int
    sha256: str

    def is_at(self, path: Path) -> bool:
        return path.is_file() and sha256_of(path) == self.sha256


WEIGHTS = PinnedFile(
    "model.safetensors",
    214_000_232,
    "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
)
TOKENIZER = PinnedFile(
    "tokenizer.json", 9_081_382, "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78"
)


def download(
    folder: Path, on_progress: Callable[[int, int], None], source: Path | None = None
) -> None:
    """Makes `folder` whole. `source` holds the publisher's files, for a machine that is offline.

    Honours Hugging Face's settings, such as HF_ENDPOINT. It reads that cache but adds nothing to
    it, where the originals would take twice the room of the model for good.
    """
    from claude_hooks.providers.embedding.builtin.convert import convert

    if files.is_whole(folder):
        return
    work = folder / _WORK_FOLDER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / "download.lock"):
            if files.is_whole(folder):  # another command has done it meanwhile
                return
            originals = _given(source) if source else _fetched(work, on_progress)
            work.mkdir(exist_ok=True)
            convert(originals[WEIGHTS], originals[TOKENIZER], work)
            for name in (*files.CONTENT, files.CHECKSUMS):
                (work / name).replace(folder / name)
            shutil.rmtree(work)
    except OSError as error:
        raise ModelError(f"could not write the model to {folder} ({error})") from None


def _given(source: Path) -> dict[PinnedFile, Path]:
    paths = {file: source / file.path for file in (TOKENIZER, WEIGHTS)}
    for file, path in paths.items():
        if not file.is_at(path):
            raise ModelError(f"{path} is missing, or is not that of {REPOSITORY} at {REVISION[:8]}")
    return paths


def _fetched(work: Path, on_progress: Callable[[int, int], None]) -> dict[PinnedFile, Path]:
    from huggingface_hub import try_to_load_from_cache

    paths, total, finished = {}, TOKENIZER.size + WEIGHTS.size, 0

    def report(count: int) -> None:
        on_progress(min(finished + count, total), total)

    for file in (TOKENIZER, WEIGHTS):
        cached = try_to_load_from_cache(REPOSITORY, file.path, revision=REVISION)
        path = Path(cached) if isinstance(cached, str) else _fetch(file, work, report, force=False)
        if not file.is_at(path):
            path = _fetch(file, work, report, force=True)
            if not file.is_at(path):
                raise ModelError(f"{REPOSITORY}/{file.path} does not match its pinned SHA-256")
        paths[file] = path
        finished += file.size
        report(0)
    return paths


def _prepare_for_socks() -> None:
    """GNOME and Clash write socks://, which the hub's client refuses even where it needs no proxy.

    That client reads only the environment. The new spelling means the same to any other reader.
    """
    from huggingface_hub import constants

    for name, value in os.environ.items():
        scheme, _, address = value.partition("://")
        if name.lower().endswith("_proxy") and scheme.lower().startswith("socks"):
            constants.HF_HUB_DISABLE_XET = True  # which has an HTTP client of its own
            if scheme.lower() == "socks":
                os.environ[name] = f"socks5h://{address}"


def _fetch(file: PinnedFile, into: Path, on_bytes: Callable[[int], None], *, force: bool) -> Path:
    import huggingface_hub
    from huggingface_hub.utils import logging, tqdm  # type: ignore[attr-defined]

    class Reporting(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self._count = kwargs.get("initial", 0)
            super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self._count += int(n or 0)
            on_bytes(self._count)

    _prepare_for_socks()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        path = huggingface_hub.hf_hub_download(
            REPOSITORY,
            file.path,
            revision=REVISION,
            local_dir=into,
            token=False,
            force_download=force,
            tqdm_class=Reporting,
        )
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(f"could not download {REPOSITORY} ({cause})") from None
    return Path(path)

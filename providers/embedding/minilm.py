"""The built-in model, all-MiniLM-L6-v2 as int8 ONNX: which files it is, and fetching them."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..download import sha256_of
from . import ModelError as ModelError

NAME = "all-MiniLM-L6-v2"
DIMENSIONS = 384
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"


@dataclass(frozen=True)
class PinnedFile:
    path: str
    size: int
    sha256: str


WEIGHTS = PinnedFile(
    "onnx/model_quantized.onnx",
    22_972_370,
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
)
TOKENIZER = PinnedFile(
    "tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
)
FILES = (TOKENIZER, WEIGHTS)


def wrong_files(folder: Path) -> list[PinnedFile]:
    """Those that are missing or do not match their pin."""
    return [
        file
        for file in FILES
        if not (folder / file.path).is_file() or sha256_of(folder / file.path) != file.sha256
    ]


def download(folder: Path, on_progress: Callable[[int, int], None]) -> None:
    """Goes through the Hugging Face cache and honours its settings, such as HF_ENDPOINT."""
    wanted = wrong_files(folder)
    total, finished = sum(file.size for file in wanted), 0

    def report(count: int) -> None:
        on_progress(min(finished + count, total), total)

    for file in wanted:
        cached = _fetch(file, report, force=False)
        if sha256_of(cached) != file.sha256:
            cached = _fetch(file, report, force=True)
        if sha256_of(cached) != file.sha256:
            raise ModelError(f"{REPOSITORY}/{file.path} does not match its pinned SHA-256")
        target = folder / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copyfile(cached, f"{target}.part")).replace(target)
        finished += file.size
        report(0)


def _fetch(file: PinnedFile, on_bytes: Callable[[int], None], *, force: bool) -> Path:
    import huggingface_hub
    from huggingface_hub.utils import logging, tqdm  # type: ignore[attr-defined]

    class Reporting(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self._count = kwargs.get("initial", 0)
            super().__init__(*args, **kwargs | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self._count += int(n or 0)
            on_bytes(self._count)

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        path = huggingface_hub.hf_hub_download(
            REPOSITORY,
            file.path,
            revision=REVISION,
            token=False,
            force_download=force,
            tqdm_class=Reporting,
        )
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(f"could not download {REPOSITORY} ({cause})") from None
    return Path(path)

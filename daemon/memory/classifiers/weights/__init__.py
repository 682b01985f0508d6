"""The small fitted models. Each is one JSON file here, which `python -m training` writes."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.providers.lazy_numpy import ArrayLike, NDArray, dtypes, np

SHIPPED = Path(__file__).parent
_PROBLEM = "memory.weights"
_MOST_FAULTS_NAMED = 3


class Head(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """A logistic regression."""

    weights: list[float]
    bias: float
    features: list[str] = []  # names of the last weights; any before them are an embedding's
    thresholds: dict[str, float] = {}

    @cached_property
    def _vector(self) -> NDArray[dtypes.float64]:
        return np.array(self.weights)

    def log_odds(self, features: ArrayLike) -> NDArray[dtypes.float64]:
        """Of one row of features, or of each row of a matrix."""
        return np.asarray(np.asarray(features) @ self._vector + self.bias)

    def judge(self, named: Mapping[str, float], *vectors: ArrayLike) -> float:
        """The probability for one case, with its features by name."""
        row = np.concatenate([*vectors, [named[name] for name in self.features]])
        return float(self.probability(row))

    def probability(self, features: ArrayLike) -> NDArray[dtypes.float64]:
        return np.asarray(0.5 + 0.5 * np.tanh(self.log_odds(features) / 2))


Heads = Callable[[str], Head]  # by name


def read_head(name: str, folder: Path = SHIPPED) -> Head:
    """A folder that is being fitted need not hold them all."""
    path = folder / f"{name}.json"
    return _read(SHIPPED / path.name if folder.is_dir() and not path.exists() else path)


def read_folder(folder: Path) -> tuple[dict[str, Head], list[str]]:
    """The heads that can stand in for the shipped ones, and what is wrong with the others."""
    if not os.path.isdir(folder):
        return {}, ["there is no such folder"]
    heads, faults = {}, []
    for shipped in sorted(SHIPPED.glob("*.json")):
        try:
            head = _read(folder / shipped.name)
        except UserError as error:
            faults.append(str(error))
            continue
        if misfit := _misfit(head, _read(shipped)):
            faults.append(f"{shipped.name} {misfit}")
        else:
            heads[shipped.stem] = head
    return heads, faults


def _read(path: Path) -> Head:
    try:
        return msgspec.json.decode(read_text(path, "replace"), type=Head)
    except OSError as error:
        raise UserError(f"{path.name} cannot be read ({error.strerror})") from None
    except msgspec.DecodeError as error:
        raise UserError(f"{path.name} is damaged ({error})") from None


def _misfit(head: Head, shipped: Head) -> str:
    if len(head.weights) != len(shipped.weights):
        return f"has {len(head.weights)} weights, not {len(shipped.weights)}"
    if sorted(head.features) != sorted(shipped.features):
        return "is for other features"
    if missing := shipped.thresholds.keys() - head.thresholds.keys():
        return f"lacks the threshold {min(missing)!r}"
    return ""


class Weights:
    """The user's own where they are usable, and else the shipped ones."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = ""
        self._heads: dict[str, Head] = {}
        self._has_faults = False

    def head(self, name: str) -> Head:
        if self._folder != self._runtime.config[MemoryConfig].weights_folder:
            self.load()
        if name not in self._heads:
            self._heads[name] = read_head(name)
        return self._heads[name]

    def load(self) -> None:
        folder = self._runtime.config[MemoryConfig].weights_folder
        heads, faults = read_folder(Path(os.path.expanduser(folder))) if folder else ({}, [])
        self._folder, self._heads, self._has_faults = folder, heads, bool(faults)
        if not faults:
            return self._runtime.problems.clear(_PROBLEM)
        named = faults[:_MOST_FAULTS_NAMED]
        if more := len(faults) - len(named):
            named.append(f"and {more} more")
        self._runtime.problems.report(
            _PROBLEM,
            f"Shipped weights stand in for yours in {folder}: {'; '.join(named)}",
            "fit them again with `python -m training --out FOLDER`, or unset memory.weights_folder",
        )

    def retry(self) -> None:
        if self._has_faults:
            self.load()

"""The small fitted models. Each is one JSON file here, which `python -m training` writes."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from claude_hooks.client.errors import UserError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.services.memory.config import MemoryConfig

SHIPPED = Path(__file__).parent


class Head(msgspec.Struct, frozen=True, omit_defaults=True):
    """A logistic regression."""

    weights: list[float]
    bias: float
    features: list[str] = []  # names of the last weights; any before them are an embedding's
    thresholds: dict[str, float] = {}

    def log_odds(self, features: ArrayLike) -> NDArray[np.float64]:
        """Of one row of features, or of each row of a matrix."""
        return np.asarray(np.asarray(features) @ np.array(self.weights) + self.bias)

    def judge(self, named: Mapping[str, float], *vectors: ArrayLike) -> float:
        """The probability for one case, with its features by name."""
        row = np.concatenate([*vectors, [named[name] for name in self.features]])
        return float(self.probability(row))

    def probability(self, features: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(0.5 + 0.5 * np.tanh(self.log_odds(features) / 2))


Heads = Callable[[str], Head]  # by name


def read_head(name: str, folder: Path = SHIPPED) -> Head:
    """A folder of the user's own need not hold them all."""
    path = folder / f"{name}.json"
    if folder.is_dir() and not path.exists():
        path = SHIPPED / path.name
    try:
        return msgspec.json.decode(path.read_bytes(), type=Head)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"cannot read {path} ({error}); check memory.weights_folder") from None


class Weights:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._heads: dict[tuple[str, str], Head] = {}

    def head(self, name: str) -> Head:
        folder = self._runtime.config[MemoryConfig].weights_folder
        if (folder, name) not in self._heads:
            self._heads[folder, name] = read_head(name, Path(folder or SHIPPED).expanduser())
        return self._heads[folder, name]

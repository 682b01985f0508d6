"""The vector spaces met so far. A space is known by its vectors for a few probes, not by a name."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.models.embedding import calibration
from claude_hooks.daemon.models.embedding.calibration import Calibration
from claude_hooks.daemon.models.embedding.samples import PAIRS, PROBES, TRANSLATED
from claude_hooks.daemon.models.embedding.sources import DOWNLOADED, InProcess, Spec, VectorSource
from claude_hooks.providers.embedding import builtin, minilm
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.vectors import Matrix

PROBE_TOKENS = 128
BUILTIN_CALIBRATION = Path(__file__).with_name("builtin_calibration.json")

_PINNED = (builtin.NAME, minilm.NAME)
_SAME_COSINE = 0.95  # two quantisations of one model reach 0.97; two models, far less


class KnownSpace(msgspec.Struct):
    name: str
    dimensions: int
    prefixes: tuple[str, str] = ("", "")  # of a query and of a document
    fingerprint: list[list[float]] = []
    calibration: Calibration = Calibration()
    specs: list[Spec] = []  # known to give it, the latest primary first

    def matches(self, fingerprint: Matrix) -> bool:
        return same_space(np.array(self.fingerprint, np.float32), fingerprint)

    async def still_given_by(self, source: VectorSource) -> bool:
        """A quick look, with one probe."""
        (vector,) = await source.embed(PROBES[:1], PROBE_TOKENS, urgent=False)
        ours = np.array(self.fingerprint[0], np.float32)
        return ours.shape == vector.shape and float(ours @ vector) >= _SAME_COSINE


def same_space(ours: Matrix, theirs: Matrix) -> bool:
    if ours.shape != theirs.shape:
        return False
    # Differences as well, since two models' narrow cones could lie in one direction.
    apart = [calibration.centred(one, one.mean(axis=0)) for one in (ours, theirs)]
    likeness = [(ours * theirs).sum(axis=1), (apart[0] * apart[1]).sum(axis=1)]
    return float(np.mean(likeness, axis=1).min()) >= _SAME_COSINE


async def fingerprint_of(source: VectorSource) -> Matrix:
    return await source.embed(PROBES, PROBE_TOKENS, urgent=True)


class Spaces:
    def __init__(self, path: Path, models: Path) -> None:
        self._path = path
        self._all: list[KnownSpace] = []
        with suppress(OSError, msgspec.MsgspecError):  # each can be measured again
            self._all = msgspec.json.decode(path.read_bytes(), type=list[KnownSpace])
        # Checksums identify these two, and MiniLM needs no calibration since it set the scale.
        earlier = self.named(minilm.NAME) or KnownSpace(
            minilm.NAME, minilm.DIMENSIONS, specs=[DOWNLOADED]
        )
        left_by_upgrade = Spec("builtin", str(models / minilm.NAME))
        earlier.specs = [left_by_upgrade if one == DOWNLOADED else one for one in earlier.specs]
        shipped = msgspec.json.decode(BUILTIN_CALIBRATION.read_bytes(), type=Calibration)
        self._all = [
            *(space for space in self._all if space.name not in _PINNED),
            earlier,
            KnownSpace(builtin.NAME, builtin.DIMENSIONS, calibration=shipped, specs=[DOWNLOADED]),
        ]

    def named(self, name: str) -> KnownSpace | None:
        return next((space for space in self._all if space.name == name), None)

    def given_by(self, spec: Spec, prefixes: tuple[str, str]) -> KnownSpace | None:
        return next((s for s in self._all if spec in s.specs and s.prefixes == prefixes), None)

    async def identify(
        self, spec: Spec, source: VectorSource, prefixes: tuple[str, str]
    ) -> KnownSpace:
        """A model that is new is calibrated."""
        if isinstance(source, InProcess) and source.embedder.name in _PINNED:
            space = self.named(source.embedder.name)
            assert space
        else:
            fingerprint = await fingerprint_of(source)
            same = (s for s in self._all if s.prefixes == prefixes and s.matches(fingerprint))
            space = next(same, None) or KnownSpace(
                self._new_name(spec, source, prefixes, fingerprint),
                fingerprint.shape[1],
                prefixes,
                fingerprint.tolist(),
                await _calibrated(source, *prefixes),
            )
        if space not in self._all or space.specs[:1] != [spec]:
            self.disown(spec, prefixes)
            self._all = [space, *(one for one in self._all if one is not space)]
            space.specs = [spec, *(one for one in space.specs if one != spec)]
            self._save()
        return space

    def confirm(self, space: KnownSpace, spec: Spec) -> None:
        if spec not in space.specs:
            space.specs.append(spec)
            self._save()

    def disown(self, spec: Spec, prefixes: tuple[str, str] | None = None) -> None:
        """It now gives other vectors."""
        for space in self._all:
            if prefixes in (None, space.prefixes):
                space.specs = [one for one in space.specs if one != spec]
        self._save()

    def _new_name(
        self, spec: Spec, source: VectorSource, prefixes: tuple[str, str], fingerprint: Matrix
    ) -> str:
        """The same on every machine that runs the model, so that they share vectors."""
        model = source.embedder.name if isinstance(source, InProcess) else spec.short_name
        name = f"{model}@{fingerprint.shape[1]}"
        if prefixes != spec.usual_prefixes():
            name += f"+{_digest(repr(prefixes).encode())}"
        return f"{name}+{_digest(fingerprint.tobytes())}" if self.named(name) else name

    def _save(self) -> None:
        with suppress(OSError):
            write_atomically(self._path, msgspec.json.encode(self._all), sync=False)


async def _calibrated(source: VectorSource, query_prefix: str, document_prefix: str) -> Calibration:
    groups = (
        [query_prefix + prompt for prompt, _ in PAIRS],
        [document_prefix + turn for _, turn in PAIRS],
        [query_prefix + prompt for prompt in TRANSLATED],
    )
    return calibration.fit(*[await source.embed(one, PROBE_TOKENS, urgent=False) for one in groups])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:6]

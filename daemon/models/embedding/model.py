"""One vector space, and the routes to it: a primary, and perhaps a fallback."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.breaker import Breaker, Outage, UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.embedding.calibration import centred
from claude_hooks.daemon.models.embedding.sources import InProcess, Spec, VectorSource, open_source
from claude_hooks.daemon.models.embedding.spaces import KnownSpace, fingerprint_of
from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.vectors import Matrix

SLOW_PROBLEM = "model-slow"

_LATE_BEFORE_TELLING = 5
_GONE_AFTER_SECONDS = 60
_PREFIX_CHARS_PER_TOKEN = 3


class Route:
    """Gives no vector before it has shown that it runs the space's model."""

    def __init__(
        self,
        runtime: Runtime,
        space: KnownSpace,
        spec: Spec,
        outage: Outage | None,
        on_recovery: Callable[[], Awaitable[object]],
        on_mismatch: Callable[[], object] = lambda: None,
    ) -> None:
        self.spec = spec
        self.source: VectorSource | None = None
        self.breaker = Breaker(runtime, outage, self._verify, on_recovery)
        self.mismatch = ""  # remembered, so that probes do not keep a useless engine alive
        self._runtime, self._space, self._on_mismatch = runtime, space, on_mismatch
        self._verified = False

    async def embed(self, texts: Sequence[str], max_tokens: int, patience: float | None) -> Matrix:
        async def work() -> Matrix:
            if not self._verified:
                await self._verify()
            assert self.source
            matrix = await self.source.embed(texts, max_tokens, urgent=patience is not None)
            # What is stored must be this space's, and a server may have changed its model.
            checked = patience is not None or await self._space.still_given_by(self.source)
            if not checked or matrix.shape[1] != self._space.dimensions:
                await self._verify()
                raise UnreachableError("its vectors vary from one request to the next")
            return matrix

        return await self.breaker.call(work, None, patience)

    async def _verify(self) -> None:
        if not self.mismatch:
            self.source = self.source or await open_source(self._runtime, self.spec)
            if self._space.matches(await fingerprint_of(self.source)):
                self._verified = True
                return
            self.mismatch = f"it is refused, since its vectors are not those of {self._space.name}"
            self._on_mismatch()
        raise RefusedError(self.mismatch)


class Model:
    def __init__(self, runtime: Runtime, space: KnownSpace, routes: Sequence[Route]) -> None:
        self.name, self.dimensions = space.name, space.dimensions
        self.scale, self.multilingual = space.calibration.scale, space.calibration.multilingual
        self.routes = routes
        self._runtime = runtime
        self._query_prefix, self._document_prefix = space.prefixes
        self._query_centre = np.array(space.calibration.query_centre, np.float32)
        self._document_centre = np.array(space.calibration.document_centre, np.float32)
        self._times_late = 0  # in a row
        source = routes[0].source
        self._here = source if isinstance(source, InProcess) else None

    @property
    def in_process(self) -> bool:
        return self._here is not None

    @property
    def is_down(self) -> bool:
        return all(route.breaker.fault for route in self.routes)

    @property
    def is_gone(self) -> bool:
        """Rather than down for a moment."""
        first = self.routes[0]
        lasting = time.monotonic() - first.breaker.since > _GONE_AFTER_SECONDS
        return self.is_down and (lasting or bool(first.mismatch))

    def query(self, text: str, max_tokens: int, patience: float) -> Future[Vector | None]:
        """Starts at once, so that the caller can do other work meanwhile."""
        max_tokens += len(self._query_prefix) // _PREFIX_CHARS_PER_TOKEN
        if here := self._here:
            return here.threads.queries.submit(self._query_here, here, text, max_tokens)
        served = self._query_served(self._query_prefix + redact(text), max_tokens, patience)
        return asyncio.run_coroutine_threadsafe(served, asyncio.get_running_loop())

    async def passages(
        self, texts: Sequence[str], max_tokens: int, patience: float | None = None
    ) -> Matrix:
        """Without `patience` it is background work. Raises UnavailableError."""
        texts = [self._document_prefix + text for text in texts]
        if self._here:
            matrix = await self._here.embed(texts, max_tokens, urgent=patience is not None)
        else:
            matrix = await self._by_any_route(texts, max_tokens, patience)
            if not matrix.any(axis=1).all():
                message = "The embedder refuses some texts, so those are found by keyword only"
                fix = "see its server's log"
                self._runtime.problems.report("model-refusals", message, fix, incident=True)
        return centred(matrix, self._document_centre)

    async def warm(self) -> None:
        """A server may have unloaded the model, and an idle engine has been stopped."""
        if not self._here:
            with suppress(UnavailableError):
                await self.passages(["-"], 8)

    def retire(self) -> None:
        for route in self.routes:
            route.breaker.retire()

    def _query_here(self, here: InProcess, text: str, max_tokens: int) -> Vector | None:
        vector = here.embedder.embed(self._query_prefix + text, max_tokens)
        return centred(vector, self._query_centre)

    async def _query_served(self, text: str, max_tokens: int, patience: float) -> Vector | None:
        try:
            (vector,) = await self._by_any_route([text], max_tokens, patience)
        except UnavailableError:
            self._times_late += not self.is_down
            if self._times_late >= _LATE_BEFORE_TELLING and not self.is_down:
                self._runtime.problems.report_outage(
                    SLOW_PROBLEM,
                    f"The embedder keeps taking over {patience:g} s, so prompts go by keywords",
                    "raise embedding.prompt_seconds, keep it loaded longer, or use a smaller model",
                )
            return None
        self._times_late = 0
        if patience < 1:  # a command waits far longer than a prompt
            self._runtime.problems.clear(SLOW_PROBLEM)
        return centred(vector, self._query_centre) if vector.any() else None

    async def _by_any_route(
        self, texts: Sequence[str], max_tokens: int, patience: float | None
    ) -> Matrix:
        began = time.monotonic()
        for route in self.routes:
            left = None if patience is None else max(patience - (time.monotonic() - began), 0)
            with suppress(UnavailableError):
                return await route.embed(texts, max_tokens, left)
        raise UnavailableError(self.routes[0].breaker.fault or "the embedder was too slow")

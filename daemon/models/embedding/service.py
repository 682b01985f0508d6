"""Which models are loaded: the one that is wanted, and the one whose vectors are still stored."""

import asyncio
import shutil
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from claude_hooks.client.common.files import file_stamp
from claude_hooks.daemon.core.breaker import Breaker, Outage, UnavailableError
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.config import LlamafileConfig, OpenAiConfig
from claude_hooks.daemon.models.embedding.calibration import UnusableModelError
from claude_hooks.daemon.models.embedding.model import SLOW_PROBLEM, Model, Route
from claude_hooks.daemon.models.embedding.sources import (
    DOWNLOADED,
    Builtin,
    InProcess,
    Spec,
    VectorSource,
    download_folder,
    fix_for,
    open_source,
    own_folder,
    prefixes_of,
    spec_of,
)
from claude_hooks.daemon.models.embedding.spaces import KnownSpace, Spaces
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.providers.embedding import minilm, onnx
from claude_hooks.providers.embedding.builtin import files
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory.vectors import Matrix

PRIMARY_PROBLEM, FALLBACK_PROBLEM = "model", "model-fallback"
BUILTIN_PROBLEM = "model-builtin"
SPACES_NAME = "embedders.json"


async def _nothing() -> None:
    pass


class Embedding:
    def __init__(self, runtime: Runtime) -> None:
        self.wanted: Model | None = None  # None while it is missing, or has never answered
        self.former: Model | None = None
        self.on_ready: Callable[[], Coroutine[Any, Any, None]] = _nothing  # after an outage
        self.first_contact: Breaker | None = None  # keeps trying a model that has never answered
        self.unusable = ""  # why, if it could not be calibrated; so that probes do not try again
        self._runtime = runtime
        self._spaces = Spaces(runtime.state.root / SPACES_NAME, runtime.state.models)
        self._settings: tuple[object, object] = (None, None)  # a config, and what matters in it
        self._loaded_for: object = None
        self._awaited_folder: Path | None = None
        self._tidied = False
        self._loading: asyncio.Task[None] | None = None

    @property
    def loading(self) -> bool:
        return self._loading is not None and not self._loading.done()

    def model_of(self, space: str) -> Model | None:
        return next((m for m in (self.wanted, self.former) if m and m.name == space), None)

    async def builtin_vectors(
        self, texts: Sequence[str], max_tokens: int, *, urgent: bool = True
    ) -> Matrix:
        """The built-in model's own unit vectors, uncalibrated, whichever model searches.

        Waits while it loads, and raises UnavailableError if it is missing. Long work that no
        hook waits for should not be `urgent`, since that shares the prompts' thread.
        """
        runtime = self._runtime
        try:
            source = await runtime.service(Builtin).source()
        except (ProviderError, OSError, ImportError) as error:
            if spec_of(runtime, runtime.config[EmbeddingConfig].primary) != DOWNLOADED:
                # Otherwise the primary's problem says so already.
                message = f"Prompts and turns cannot be classified: {error}"
                runtime.problems.report(BUILTIN_PROBLEM, message, fix_for(DOWNLOADED))
            raise UnavailableError(str(error)) from None
        runtime.problems.clear(BUILTIN_PROBLEM)
        return await source.embed(texts, max_tokens, urgent=urgent)

    def needs_loading(self) -> bool:
        """True when a setting has changed, or a missing model's files have."""
        return self._loaded_for != self._situation()

    async def load(self, stored_space: str, seconds: float | None = None) -> Model | None:
        """`stored_space` is that of the vectors in use. Waits no longer than `seconds`."""
        if self.needs_loading():
            self._loaded_for = self._situation()
            earlier = self._loading
            if earlier:
                earlier.cancel()
            self._loading = self._runtime.spawn(self._load(earlier, stored_space))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._loading and self.loading:
                    await asyncio.wait([self._loading])
        return self.wanted

    def drop_former(self) -> None:
        if self.former:
            self.former.retire()
        self.former = None

    async def remove_earlier_download(self) -> None:
        """The model that 0.2.0 fetched, once another has taken over, unless it is configured."""
        if self._tidied or not self.wanted or self.wanted.name == minilm.NAME:
            return
        self._tidied = True
        folder, own = self._runtime.state.models / minilm.NAME, own_folder(self._runtime)

        def remove() -> None:
            from claude_hooks.client.setup.state_files import ours_in  # too slow for every start

            configured = own and own.resolve().is_relative_to(folder.resolve())
            if folder.is_dir() and folder in ours_in(folder.parent) and not configured:
                shutil.rmtree(folder, ignore_errors=True)

        await asyncio.to_thread(remove)

    def _situation(self) -> object:
        runtime, config = self._runtime, self._runtime.config[EmbeddingConfig]
        if self._settings[0] is not runtime.config:
            kinds = [kind for kind in (config.primary, config.fallback) if kind != "none"]
            key = "openai_compatible" in kinds and runtime.config[OpenAiConfig].key_for_embedding
            engine = "llamafile" in kinds and runtime.config[LlamafileConfig].binary
            specs = [spec_of(runtime, kind) for kind in kinds]
            self._settings = runtime.config, (config, specs, key, engine)
        if folder := self._awaited_folder:
            names = (".", files.CHECKSUMS, *files.CONTENT, onnx.TOKENIZER, *onnx.WEIGHTS)
            return self._settings[1], [file_stamp(folder / name) for name in names]
        return self._settings[1]

    async def _load(self, earlier: asyncio.Task[None] | None, stored_space: str) -> None:
        if earlier:
            await asyncio.wait([earlier])
        runtime = self._runtime
        spec = spec_of(runtime, runtime.config[EmbeddingConfig].primary)
        known = self._spaces.given_by(spec, prefixes_of(runtime, spec))
        await self._set_aside(stored_space, keep=not known or known.name != stored_space)
        self._awaited_folder, self.unusable = None, ""
        runtime.problems.clear(SLOW_PROBLEM)
        self._loaded_for = self._situation()
        if runtime.config[EmbeddingConfig].fallback == "none":
            runtime.problems.clear(FALLBACK_PROBLEM)
        elif spec.kind == "builtin":
            message = "embedding.fallback is refused, since no server shares the built-in vectors"
            fix = "set it to none, or choose another embedding.primary"
            runtime.problems.report(FALLBACK_PROBLEM, message, fix)
        if spec.kind == "builtin":
            await self._load_builtin(spec)
        elif known:
            model = self._adopt(known, spec, None)
            if any(problem.key == PRIMARY_PROBLEM for problem in runtime.problems.all()):
                runtime.spawn(model.routes[0].breaker.probe_now())
        else:
            probe = partial(self._identify, spec)
            self.first_contact = Breaker(runtime, self._outage(spec), probe, self.on_ready)
            await self.first_contact.probe_now()

    async def _set_aside(self, stored_space: str, *, keep: bool) -> None:
        """With `keep`, the stored vectors' model serves on as the former one."""
        serving, space = self.model_of(stored_space), self._spaces.named(stored_space)
        for retiring in (self.wanted, self.first_contact):
            if retiring:
                retiring.retire()
        self.wanted = self.first_contact = None
        self.drop_former()
        if keep and space and space.specs:
            route = Route(self._runtime, space, space.specs[0], None, self.on_ready)
            if serving and serving.in_process:
                route.source = serving.routes[0].source
            elif route.spec.kind == "builtin":
                try:
                    route.source = await open_source(self._runtime, route.spec)
                except (ProviderError, OSError, ImportError):
                    return
            self.former = Model(self._runtime, space, [route])

    async def _load_builtin(self, spec: Spec) -> None:
        runtime = self._runtime
        self._awaited_folder = Path(spec.model) if spec.model else download_folder(runtime)
        self._loaded_for = self._situation()
        try:
            await self._identify(spec)
        except (ProviderError, OSError, ImportError) as error:
            message = f"Recall uses {self._stopgap()}: {error}"
            runtime.problems.report(PRIMARY_PROBLEM, message, fix_for(spec))
        else:
            self._awaited_folder = None
            self._loaded_for = self._situation()
            runtime.problems.clear(PRIMARY_PROBLEM)

    async def _identify(self, spec: Spec) -> None:
        contact = self.first_contact
        if self.unusable:
            raise UnusableModelError(self.unusable)
        source = await open_source(self._runtime, spec)
        try:
            space = await self._spaces.identify(spec, source, prefixes_of(self._runtime, spec))
        except UnusableModelError as error:
            self.unusable = str(error)
            raise
        if contact is self.first_contact:  # else the config has changed meanwhile
            self._adopt(space, spec, source)

    def _adopt(self, space: KnownSpace, spec: Spec, source: VectorSource | None) -> Model:
        runtime, kind = self._runtime, self._runtime.config[EmbeddingConfig].fallback
        changed = partial(self._has_changed, spec)
        routes = [Route(runtime, space, spec, self._outage(spec), self.on_ready, changed)]
        routes[0].source = source
        if kind != "none" and not isinstance(source, InProcess):
            other = spec_of(runtime, kind)
            message = f"The fallback embedder {other} cannot stand in: {{}}"
            fix = f"give it the primary's model, or else {fix_for(other)}"
            outage = Outage(FALLBACK_PROBLEM, message, fix)
            routes.append(Route(runtime, space, other, outage, self.on_ready))
            runtime.spawn(self._try_fallback(space, routes[1]))
        self.wanted = Model(runtime, space, routes)
        log.info("embedder %s is loaded", space.name)
        return self.wanted

    async def _try_fallback(self, space: KnownSpace, route: Route) -> None:
        """Once, so that a mismatch is told now and not in the outage."""
        failing = any(p.key == FALLBACK_PROBLEM for p in self._runtime.problems.all())
        if (failing or route.spec not in space.specs) and await route.breaker.probe_now():
            self._spaces.confirm(space, route.spec)

    def _has_changed(self, spec: Spec) -> None:
        """Another model now answers to the primary's name, which is a change of model."""
        if self.wanted:
            self.wanted.routes[0].breaker.retire()
        self._spaces.disown(spec)
        self._loaded_for = None
        self._runtime.spawn(self.on_ready())

    def _outage(self, spec: Spec) -> Outage:
        message = f"The embedder {spec} is failing ({{}}), so recall uses {self._stopgap()}"
        return Outage(PRIMARY_PROBLEM, message, fix_for(spec))

    def _stopgap(self) -> str:
        if self._runtime.config[EmbeddingConfig].fallback != "none":
            return "the fallback, or else keywords"
        return "the previous model or keywords" if self.former else "keywords only"

"""One turn at work. Each role's part is saved at every message, under a name of its own.

To resume, the turn is simply run again: parts that are over answer from the record.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.addresses import Address
from claude_hooks.daemon.models.catalogue import context_length
from claude_hooks.daemon.opinions.agent import loop
from claude_hooks.daemon.opinions.agent.archive import ConversationArchive
from claude_hooks.daemon.opinions.agent.tools import AgentTool, Toolbox
from claude_hooks.daemon.opinions.agent.workspace import Workspace
from claude_hooks.daemon.opinions.consultants import RoleName, prompts
from claude_hooks.daemon.opinions.consultants.records import KIND, TIERS, Consultation, Part
from claude_hooks.providers.chat import Message
from claude_hooks.providers.errors import ProviderError


class Run:
    def __init__(self, runtime: Runtime, record: Consultation, env: Mapping[str, str]) -> None:
        self.runtime, self.record, self.turn = runtime, record, record.turns[-1]
        self.tier = TIERS[self.turn.effort.removeprefix("x")]
        self.workspace = Workspace(runtime, record.root, env)
        self.parts: dict[str, Part] = {}
        self.progress: list[str] = []
        self.changed = asyncio.Event()  # replaced at each change
        self._prefix = f"{len(record.turns)}/"
        self._seats = asyncio.Semaphore(record.settings.parallel)
        self._contexts: dict[str, int] = {}

    async def load(self) -> None:
        stored = await self.runtime.service(ConversationArchive).threads(KIND, self.record.id, Part)
        own = (name for name in stored if name.startswith(self._prefix))
        self.parts = {name.removeprefix(self._prefix): stored[name] for name in own}

    async def save(self) -> None:
        record, threads = self.record, [one.thread for one in self.parts.values()]
        self.turn.input_tokens = sum(one.input_tokens for one in threads)
        self.turn.output_tokens = sum(one.output_tokens for one in threads)
        await self.runtime.service(ConversationArchive).save(
            KIND, record.id, record.project, record
        )

    def tell(self, line: str = "") -> None:
        if line:
            self.progress.append(line)
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()

    def note_gap(self, gap: str) -> None:
        if gap not in self.turn.gaps:
            self.turn.gaps.append(gap)

    async def hear(
        self,
        name: str,
        role: RoleName,
        prompt: str,
        *,
        models: Sequence[str] = (),
        after: str = "",
        tools: bool = True,
        more_tools: Iterable[type[AgentTool]] = (),
    ) -> str:
        """Empty if it fails, which is noted as a gap. It goes on from the part `after`."""
        if name not in self.parts:
            earlier: list[Message] = list(self.parts[after].thread.messages) if after else []
            self.parts[name] = Part(
                system=prompts.system(role), thread=loop.Thread(messages=earlier)
            )
            self.parts[name].thread.tell(prompt)
        if not (part := self.parts[name]).is_over:
            toolbox = Toolbox(
                self.workspace, self.record.settings.tools if tools else (), more_tools
            )
            async with self._seats:
                await self._play(name, part, models or self.record.cast[role], toolbox)
        if part.fault:
            self.note_gap(f"{name} failed: {part.fault}")
        return part.text or ""

    async def _play(self, name: str, part: Part, models: Sequence[str], toolbox: Toolbox) -> None:
        async def save() -> None:
            archive = self.runtime.service(ConversationArchive)
            await archive.save_thread(KIND, self.record.id, self._prefix + name, part)

        async def on_progress(line: str) -> None:
            self.tell(f"{name}: {line}")

        budget = loop.Budget(
            self.tier.steps, self.tier.tokens, self.tier.seconds, self.record.settings.answer_tokens
        )
        began = time.monotonic()
        await save()
        await on_progress(f"asking {models[0]}")
        agent = loop.Agent(
            "consultants",
            models,
            part.system,
            budget,
            toolbox,
            await self._context(models[0]),
            save=save,
            on_progress=on_progress,
        )
        try:
            await loop.run(self.runtime, agent, part.thread)
            part.text = (await self.workspace.checked(loop.answer_of(part.thread))).text
        except ProviderError as error:
            part.fault = one_line(redact(str(error)), 300)
        part.seconds += time.monotonic() - began
        await save()
        await self.save()
        tokens = part.thread.input_tokens + part.thread.output_tokens
        await on_progress(
            "failed" if part.fault else f"done in {part.seconds:.1f} s, {tokens:,} tokens"
        )

    async def _context(self, model: str) -> int:
        """Only Ollama has to be told how much room to make."""
        if model not in self._contexts:
            with suppress(ProviderError):
                address = Address.of(model)
                is_told = address.scheme in ("ollama", "llamafile")
                self._contexts[model] = (
                    await context_length(self.runtime, address) if is_told else 0
                )
        return self._contexts.setdefault(model, 0)

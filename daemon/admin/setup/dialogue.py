"""Asking until an answer passes its check."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.providers.errors import ProviderError

T = TypeVar("T")


class Dialogue:
    def __init__(self, host: Host, caller: Caller) -> None:
        self.host, self.caller = host, caller
        self.changed: list[str] = []

    async def say(self, text: str) -> None:
        await self.caller.note(text)

    async def ask(self, question: str, default: str = "", *, secret: bool = False) -> str:
        shown = f" [{redact(default)}]" if default and not secret else ""
        answer = await self.caller.ask(f"{question}{shown}: ", secret=secret)
        if answer is None:
            raise UserError("the input ended before the last question; what was checked is saved")
        return answer.strip() or default

    async def choose(self, question: str, choices: Mapping[str, str], default: str) -> str:
        lines = [f"  {at}. {name}: {what}" for at, (name, what) in enumerate(choices.items(), 1)]
        await self.say("\n".join([f"\n{question}", *lines]))
        numbered = {str(at): name for at, name in enumerate(choices, 1)}
        while True:
            answer = (await self.ask("Which", default)).lower()
            if (name := numbered.get(answer, answer)) in choices:
                return name
            await self.say(f"Type a number from 1 to {len(choices)}, or a name.")

    async def until_it_works(self, step: Callable[[], Awaitable[T]]) -> T | None:
        """None if the user gives up. What a failed step has saved is taken back."""
        while True:
            try:
                with self._tentatively():
                    return await step()
            except (ProviderError, TimeoutError) as error:
                await self.say(f"That did not work: {cause_of(error)}")
            if not await self.caller.confirm("Try again?", default=True):
                return None

    @contextmanager
    def _tentatively(self) -> Iterator[None]:
        """A step saves first where its check needs the config."""
        state, changed = self.host.state, list(self.changed)
        before = {p: p.read_bytes() if p.exists() else None for p in (state.config, state.secrets)}
        try:
            yield
        except BaseException:
            values = self.host.config.values()
            for path, content in before.items():
                if content is None:
                    path.unlink(missing_ok=True)
                elif content != path.read_bytes():
                    write_atomically(path, content)
            self.host.config_file.refresh()
            self.changed = changed
            self.save({key: pin for key, pin in values.items() if key.endswith("sha256") and pin})
            raise

    def save(self, values: Mapping[str, Any]) -> None:
        """A value that is in force is left as written, which may be as a ${NAME}."""
        current = self.host.config.values()
        if news := {key: value for key, value in values.items() if current.get(key) != value}:
            config_editing.write(self.host, news)
            self.changed += news

    def hidden(self, name: str, value: str) -> str:
        """A reference to the value, which goes into the secrets file."""
        name = re.sub(r"\W", "_", name, flags=re.ASCII).upper()
        return config_editing.keep_secret(self.host, name, value) if value else ""

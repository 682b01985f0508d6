"""Asking until an answer passes its check."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from ....client.errors import UserError
from ....providers.errors import ProviderError
from ...core.breaker import cause_of
from ...core.commands import Caller
from ...core.host import Host
from ...services import settings

T = TypeVar("T")


class Dialogue:
    def __init__(self, host: Host, caller: Caller) -> None:
        self.host, self.caller = host, caller
        self.changed: list[str] = []

    async def say(self, text: str) -> None:
        await self.caller.note(text)

    async def ask(self, question: str, default: str = "", *, secret: bool = False) -> str:
        shown = f" [{default}]" if default and not secret else ""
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
        """None if the user gives up."""
        while True:
            try:
                return await step()
            except (ProviderError, TimeoutError) as error:
                await self.say(f"That did not work: {cause_of(error)}")
            if not await self.caller.confirm("Try again?", default=True):
                return None

    def save(self, values: Mapping[str, Any]) -> None:
        settings.write(self.host, values)
        self.changed += values

    def hidden(self, name: str, value: str) -> str:
        """A reference to the value, which goes into the secrets file."""
        name = re.sub(r"\W", "_", name, flags=re.ASCII).upper()
        return settings.keep_secret(self.host, name, value) if value else ""

"""Asking a chat model: retries, stalls, fallbacks, the daily cap and the ledger."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from claude_hooks.client.common.backoff import pause_after
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.commands import json_schema
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models import ledger
from claude_hooks.daemon.models.addresses import Address, opened
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.providers.chat import Answer, OnText, Request
from claude_hooks.providers.errors import ProviderError, RefusedError, UnreachableError

NO_MODEL = "no chat model is set"
SET_MODEL = "run `claude-hooks config set chat.model ollama://NAME`"
CAP_PROBLEM = "chat-cap"

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60  # a model that asks for more is passed over until then
_CHARS_PER_TOKEN = 4
_THINKING_TOKENS = 4096


class CapReachedError(RefusedError):
    """Background work has used today's allowance."""


class _StalledError(UnreachableError):
    """It had the request, which may have to be paid for."""


class _OutOfRoomError(UnreachableError):
    """Its thinking, which counts toward the limit, left no tokens for an answer."""


async def ignore(_: str) -> None:
    pass


class ChatOptions(msgspec.Struct, frozen=True):
    feature: str
    background: bool  # the user did not ask for it, so it counts toward the cap
    models: Sequence[str] = ()  # in turn; else those of [chat]
    retries: int | None = None
    on_text: OnText = ignore
    on_failure: Callable[[str], Awaitable[None]] = ignore  # any text so far is void


class ChatResult(msgspec.Struct, frozen=True):
    model: str
    answer: Answer
    value: Any = None  # of the shape that was asked for


def problem_key(address: Address) -> str:
    return f"chat.{address}"


class Chat:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._resting: dict[Address, float] = {}  # until when
        self._thinkers: set[Address] = set()
        self._declared: dict[str, Sequence[str]] = {}

    def declare(self, feature: str, models: Sequence[str]) -> None:
        """For `doctor` to check. Problems of models that are no longer named are cleared."""
        self._declared[feature] = models
        self._resting.clear()  # this follows a change of the config
        named = set()
        for name in self.in_use():
            with suppress(ProviderError):
                named.add(problem_key(Address.of(name)))
        for problem in self._runtime.problems.all():
            if problem.key.startswith("chat.") and problem.key not in named:
                self._runtime.problems.clear(problem.key)

    def in_use(self) -> list[str]:
        config = self._runtime.config[ChatConfig]
        declared = (name for names in self._declared.values() for name in names)
        return list(dict.fromkeys(filter(None, (config.model, *config.fallbacks, *declared))))

    async def ask(
        self, request: Request, chat_options: ChatOptions, shape: Any = None
    ) -> ChatResult:
        """Raises a ProviderError if no model gives a usable answer, of any `shape` given."""
        config = self._runtime.config[ChatConfig]
        names = [name for name in chat_options.models or (config.model, *config.fallbacks) if name]
        if not names:
            raise RefusedError(f"{NO_MODEL}; {SET_MODEL}")
        schema = json_schema(shape) if shape else request.schema
        # In words too, since some servers take a schema and do not enforce it.
        form = f"\n\nThe JSON's schema: {msgspec.json.encode(schema).decode()}" if schema else ""
        request = replace(
            request,
            system=(redact(request.system) + form).lstrip(),
            messages=[replace(one, text=redact(one.text)) for one in request.messages],
            schema=schema,
        )
        faults, status, code = [], 0, ""
        for name in dict.fromkeys(names):
            try:
                address = Address.of(name)
            except ProviderError as error:
                faults.append(str(error))
                continue
            try:
                reply = await self._with_retries(address, request, chat_options, shape)
            except CapReachedError:
                raise
            except ProviderError as error:
                faults.append(f"{address}: {error}")
                status, code = error.status, error.code  # the last model's
                if chat_options.background:  # otherwise the user sees the error itself
                    self._runtime.problems.report_outage(
                        problem_key(address),
                        f"The chat model {address} is failing for {chat_options.feature}: {error}",
                        f"mend the cause, then try `claude-hooks chat hello --model {address}`",
                    )
            else:
                self._runtime.problems.clear(problem_key(address))
                return reply
        raise RefusedError("; ".join(faults), status, code=code)

    async def _with_retries(
        self, address: Address, request: Request, chat_options: ChatOptions, shape: Any
    ) -> ChatResult:
        if (
            rest := self._resting.get(address, 0) - time.monotonic()
        ) > 0 and chat_options.background:
            raise UnreachableError(f"it has asked to be left alone for {rest:.0f} s more")
        config, attempt = self._runtime.config[ChatConfig], 0
        retries = config.retries if chat_options.retries is None else chat_options.retries
        while True:
            if chat_options.background:
                await self._check_cap()
            room = request.max_tokens + (_THINKING_TOKENS if address in self._thinkers else 0)
            try:
                return await self._entered(
                    address, replace(request, max_tokens=room), chat_options, shape
                )
            except ProviderError as error:
                if isinstance(error, _OutOfRoomError) and room == request.max_tokens:
                    self._thinkers.add(address)
                    continue
                await chat_options.on_failure(f"{address}: {error}")
                jitter = random.uniform(1, 1.5)
                pause = error.retry_after or pause_after(attempt + 1, _FIRST_PAUSE) * jitter
                passing = isinstance(error, UnreachableError)
                if not passing or attempt >= retries or pause > _LONGEST_PAUSE:
                    self._resting[address] = time.monotonic() + (error.retry_after or 0)
                    raise
            await asyncio.sleep(pause)
            attempt += 1

    async def _entered(
        self, address: Address, request: Request, chat_options: ChatOptions, shape: Any
    ) -> ChatResult:
        """One try, which goes into the ledger however it ends."""
        entry = ledger.ModelCall(
            time.time(), chat_options.feature, str(address), chat_options.background
        )
        so_far, received = Answer(), True
        try:
            so_far = await self._streamed(address, request, chat_options, so_far)
            reply = ChatResult(str(address), so_far, _value_of(so_far, shape))
            entry.outcome = "ok"
            return reply
        except ProviderError as error:
            entry.outcome = "failed"
            received = bool(so_far.text) or isinstance(error, _StalledError)
            raise
        finally:
            if received and not so_far.output_tokens:  # it broke off, or reports no usage
                so_far = _estimated(request, so_far)
            self._price(entry, address, so_far)
            await ledger.enter(self._runtime.database, entry)

    async def _streamed(
        self, address: Address, request: Request, chat_options: ChatOptions, so_far: Answer
    ) -> Answer:
        seconds = self._runtime.config[ChatConfig].stall_seconds

        async def on_text(text: str) -> None:
            stall.reschedule(asyncio.get_running_loop().time() + seconds)
            so_far.text += text
            if text:
                await chat_options.on_text(text)

        try:
            async with opened(self._runtime, address) as model, asyncio.timeout(seconds) as stall:
                return await model.complete(request, on_text)
        except TimeoutError:
            raise _StalledError(f"it stalled for {seconds:g} s") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise RefusedError(f"its answer is malformed ({cause_of(error)})") from None

    def _price(self, entry: ledger.ModelCall, address: Address, got: Answer) -> None:
        entry.input_tokens, entry.output_tokens = got.input_tokens, got.output_tokens
        prices = self._runtime.config[ChatConfig].prices
        if price := prices.get(str(address)) or prices.get(address.model):
            entry.dollars = (price[0] * entry.input_tokens + price[1] * entry.output_tokens) / 1e6
        else:
            entry.dollars = 0 if address.is_free(self._runtime) else got.dollars

    async def _check_cap(self) -> None:
        config, problems = self._runtime.config[ChatConfig], self._runtime.problems
        tokens, dollars = await ledger.background_today(self._runtime.database)
        if tokens >= config.daily_background_tokens:
            cap = f"chat.daily_background_tokens ({config.daily_background_tokens:,})"
        elif dollars and dollars >= config.daily_background_dollars:
            cap = f"chat.daily_background_dollars ({config.daily_background_dollars:g})"
        else:
            problems.clear(CAP_PROBLEM)
            return
        message = f"Background model calls have reached {cap} and pause until midnight"
        problems.report(CAP_PROBLEM, message, "wait, or raise that setting", incident=True)
        raise CapReachedError(message)


def _estimated(request: Request, got: Answer) -> Answer:
    asked = len(request.system) + sum(len(one.text) for one in request.messages)
    sent, said = (-(-length // _CHARS_PER_TOKEN) for length in (asked, len(got.text)))
    return replace(got, input_tokens=sent, output_tokens=said)


def _value_of(answer: Answer, shape: Any) -> Any:
    """Another try may do better, so these faults count as passing ones."""
    if answer.calls:
        return None
    if not answer.text.strip():
        raise (_OutOfRoomError if answer.cut_short else UnreachableError)("its answer was empty")
    if shape is None:
        return None
    text = answer.text.strip().removeprefix("```json").strip("`")
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise UnreachableError(f"its answer does not fit the schema ({error})") from None

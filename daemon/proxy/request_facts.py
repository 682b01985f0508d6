"""What a request to the Messages API asks for. No I/O."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from claude_hooks.daemon.usage.records import ProxyRecord

_BILLING = re.compile(rb"cc_version=([\w.-]{1,40}); *cc_entrypoint=([\w.-]{1,40})")


class _Message(msgspec.Struct):
    role: str = ""
    content: Raw = Raw(b'""')


class _Block(msgspec.Struct):
    text: str = ""


class RequestFacts(msgspec.Struct):
    """Only what is counted is decoded."""

    model: str | None = None
    messages: list[_Message] = []
    system: Raw = Raw(b"")
    tools: list[Raw] = []
    max_tokens: int | None = None
    stream: bool = False
    thinking: dict[str, Any] | None = None
    output_config: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None

    @classmethod
    def read(cls, body: bytes) -> "RequestFacts | None":
        with suppress(msgspec.MsgspecError, ValueError, RecursionError):
            return msgspec.json.decode(body, type=cls)
        return None

    @property
    def is_opening(self) -> bool:
        return [one.role for one in self.messages if one.role != "system"] == ["user"]

    @property
    def is_warmup(self) -> bool:
        """A conversation that merely began with that word is left alone."""
        for message in self.messages if self.is_opening else ():
            with suppress(msgspec.MsgspecError, ValueError):
                content = msgspec.json.decode(message.content, type=str | list[_Block])
                texts = [content] if isinstance(content, str) else [one.text for one in content]
                own = [one for one in texts if one and not one.startswith("<system-reminder>")]
                if message.role == "user":
                    return own[:1] == ["Warmup"]
        return False


def describe(record: ProxyRecord, asked: RequestFacts | None, headers: Mapping[str, str]) -> None:
    """`headers` have lower-case names."""
    record.session_id = label(headers.get("x-claude-code-session-id"))
    record.agent_id = label(headers.get("x-claude-code-agent-id"))
    betas = headers.get("anthropic-beta", "").split(",")
    record.beta_features = list(filter(None, map(label, betas))) or None
    if asked is None or not asked.model:
        return
    user: dict[str, Any] = {}
    with suppress(msgspec.MsgspecError, LookupError, TypeError):
        user = msgspec.json.decode((asked.metadata or {})["user_id"], type=dict[str, Any])
    billing = _BILLING.search(bytes(asked.system)[:1000])
    agent = re.search(r"claude-cli/(\S+) \(\w+, ([\w-]+)", headers.get("user-agent", ""))
    named = [one.decode() for one in billing.groups()] if billing else agent and agent.groups()
    record.cc_version, record.cc_entrypoint = map(label, named or (None, None))
    record.session_id = record.session_id or label(user.get("session_id"))
    record.account_uuid = label(user.get("account_uuid"))
    record.model_requested, record.max_tokens = label(asked.model), asked.max_tokens
    record.effort = label((asked.output_config or {}).get("effort"))
    record.thinking_type = label((asked.thinking or {}).get("type"))
    record.num_tools, record.num_messages = len(asked.tools), len(asked.messages)
    record.is_sidechain, record.is_warmup = bool(record.agent_id), asked.is_warmup
    is_unattended = record.cc_entrypoint == "sdk-cli"
    record.is_sdk_priming = record.is_sidechain and is_unattended and asked.is_opening
    kind = "warmup" if record.is_warmup else "subagent" if record.is_sidechain else "main"
    record.agent_type = kind
    record.request_class = label(headers.get("x-claude-code-request-class")) or kind


def label(value: object) -> str | None:
    """A name, as opposed to free text."""
    is_name = isinstance(value, str) and re.fullmatch(r"[\w.:/@\[\]<>-]{1,128}", value.strip())
    return str(value).strip() if is_name else None

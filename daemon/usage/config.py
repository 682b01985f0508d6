"""The proxy's settings, and where its files lie."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.config import OptInTable

ANTHROPIC = "https://api.anthropic.com"
HEALTH_PATH = "/_claude-hooks/health"

Url = Annotated[str, Meta(pattern=r"^(https?://[^\s/?#]+[^\s?#]*|\$\{\w+\}|)$")]


class ProxyConfig(OptInTable, frozen=True):
    upstream: Annotated[Url, Meta(description="Where requests go.")] = ANTHROPIC
    via: Annotated[Url, Meta(description="An HTTP proxy on the way there.")] = ""
    listen_host: Annotated[str, Meta(description="Beyond loopback it needs a token.")] = "127.0.0.1"
    listen_port: Annotated[int, Meta(ge=1, le=65535, description="Its port.")] = 38080
    token: Annotated[
        str, Meta(pattern=r"^[\w${}-]*$", description="If set, every path must begin with it.")
    ] = ""
    remote_url: Annotated[Url, Meta(description="Another machine's, to use instead.")] = ""
    stall_seconds: Annotated[float, Meta(gt=0, description="The longest silence upstream.")] = 900
    drain_seconds: Annotated[float, Meta(ge=0, description="For streams, when it stops.")] = 600
    log_requests: Annotated[bool, Meta(description="Write a line for each request.")] = True
    log_retention_days: Annotated[int, Meta(ge=1, le=36500, description="For those.")] = 14
    record_rate_limit_headers: Annotated[bool, Meta(description="Keep what they say.")] = True
    block_warmup: Annotated[bool, Meta(description="Answer `Warmup` requests itself.")] = False
    block_sdk_priming: Annotated[
        bool, Meta(description="Likewise a subagent's first request under -p, real or not.")
    ] = False
    scan_stop_phrases: Annotated[bool, Meta(description="Count phrases in replies.")] = False
    stop_phrases_file: Annotated[
        str, Meta(description="Else proxy/stop_phrases.yaml in the state folder.")
    ] = ""


class ProxyFiles:
    def __init__(self, state: State) -> None:
        self.folder = state.root / "proxy"  # with one log for each UTC day
        self.adopted = self.folder / "adopted"  # the config keys that setting up has filled in
        self.lock = state.run / "proxy.lock"
        self.stop = state.run / "proxy.stop"
        self.stderr = state.run / "proxy.stderr"

    def logs(self) -> list[Path]:
        return sorted(self.folder.glob("????-??-??.jsonl"))

    def phrases(self, config: ProxyConfig) -> Path:
        return self.folder / Path(config.stop_phrases_file or "stop_phrases.yaml").expanduser()

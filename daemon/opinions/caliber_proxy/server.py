"""The routes."""

import sys
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web
from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.http_guard import is_meant_for_us
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import nested
from claude_hooks.daemon.models.catalogue import offered
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.opinions.agent import loop
from claude_hooks.daemon.opinions.agent.tools import Toolbox
from claude_hooks.daemon.opinions.agent.workspace import Workspace
from claude_hooks.daemon.opinions.caliber_proxy import GroundingConfig, keys, wire
from claude_hooks.daemon.opinions.caliber_proxy.citation_marks import Marker
from claude_hooks.daemon.opinions.caliber_proxy.streaming import Streamer
from claude_hooks.providers.errors import ProviderError

_HELD_CHARS = 200
_ANSWER_TOKENS = 8192


class _RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.status, self.body = status, wire.error(message, code)


def application(runtime: Runtime, host: str) -> web.Application:
    app = web.Application(client_max_size=32 << 20)
    for prefix in ("", "/v1"):
        app.router.add_get(f"{prefix}/health", partial(_serve, _health, runtime, host))
        app.router.add_get(f"{prefix}/models", partial(_serve, _models, runtime, host))
        app.router.add_post(f"{prefix}/chat/completions", partial(_serve, _complete, runtime, host))
    return app


async def _serve(
    route: Callable[[Runtime, web.Request], Awaitable[web.StreamResponse]],
    runtime: Runtime,
    host: str,
    request: web.Request,
) -> web.StreamResponse:
    try:
        if not is_meant_for_us(request, host):
            raise _RefusalError(403, "wrong_origin", "wrong Host or Origin")
        runtime.spawn(
            RunningFeatures.of(runtime).refresh()
        )  # not awaited, since it may close this very port
        return await route(runtime, request)
    except _RefusalError as refusal:
        # We have tried again already, so the client's own tries would multiply them.
        return web.json_response(
            refusal.body, status=refusal.status, headers={"x-should-retry": "false"}
        )


async def _health(runtime: Runtime, request: web.Request) -> web.Response:
    return web.json_response({"ok": True, "status": "ok", "name": "caliber-grounding-proxy"})


async def _models(runtime: Runtime, request: web.Request) -> web.Response:
    _project(runtime, request)
    forced, usual = runtime.config[GroundingConfig].model, runtime.config[ChatConfig].model
    names = [forced] if forced else dict.fromkeys(filter(None, [usual, *await offered(runtime)]))
    data = [
        {"id": one, "object": "model", "created": 0, "owned_by": "claude-hooks"} for one in names
    ]
    return web.json_response({"object": "list", "data": data})


async def _complete(runtime: Runtime, request: web.Request) -> web.StreamResponse:
    config, root = runtime.config[GroundingConfig], _project(runtime, request)
    try:
        asked = decode(await request.read(), wire.CompletionRequest)
        thread, workspace = asked.thread(), Workspace(runtime, root, {})
    except (ValueError, UserError) as error:
        raise _RefusalError(400, "invalid_request", str(error)) from None
    agent = _agent(runtime, asked, workspace)
    completion = wire.Completion(asked.model or "default")
    check = Marker(workspace, is_off=bool(asked.schema) or not config.check_citations).marked
    held = sys.maxsize if asked.schema else _HELD_CHARS  # nothing may come before JSON
    streamer = Streamer(request, completion, check, held if config.tools else 0)
    if asked.stream:
        agent = replace(
            agent,
            on_text=streamer.add,
            on_calls=streamer.before_calls,
            on_failure=streamer.after_failure,
        )
    try:
        last = await loop.run(runtime, agent, thread)
        if not asked.stream:
            return web.json_response(completion.whole(await check(last.text), last, thread))
        chunks = [completion.chunk(wire.calls_of(last), wire.ending(last, thread))]
        if nested(asked.stream_options, "include_usage"):
            chunks.append(completion.chunk(None) | wire.usage(thread))
        await streamer.finish(*chunks)
    except (ProviderError, UserError) as error:
        is_full = isinstance(error, loop.OverflowedError)
        status, code = (400, "context_length_exceeded") if is_full else (502, "upstream_failed")
        if not streamer.response.prepared:
            raise _RefusalError(status, code, str(error)) from None
        await streamer.send(wire.error(str(error), code))
    return streamer.response


def _agent(runtime: Runtime, asked: wire.CompletionRequest, workspace: Workspace) -> loop.Agent:
    config = runtime.config[GroundingConfig]
    named = asked.model.strip()
    model = config.model or ("" if named == "default" else named)
    if not model and not runtime.config[ChatConfig].model:
        advice = "name one, or run `claude-hooks config set caliber_proxy.model NAME`"
        raise _RefusalError(400, "model_not_found", f"there is no default model; {advice}")
    most = asked.max_completion_tokens or asked.max_tokens or _ANSWER_TOKENS
    grounding = f"Use your tools to read the project before you answer. {loop.GROUND_RULES}"
    return loop.Agent(
        "caliber_proxy",
        [model] if model else [],
        f"{grounding if config.tools else ''}\n\n{asked.system}".strip(),
        loop.Budget(
            config.max_steps, config.max_tokens, config.seconds, most, config.max_calls_a_step
        ),
        Toolbox(workspace, config.tools),
        config.context_tokens,
        asked.schema,
        asked.offers(),
        is_stored=False,
    )


def _project(runtime: Runtime, request: web.Request) -> str:
    key = request.headers.get("Authorization", "").partition(" ")[2].strip()
    if root := keys.project_of(runtime, key):
        return root
    raise _RefusalError(
        401, "invalid_api_key", "run `caliber-grounding-proxy` in a project for its key"
    )

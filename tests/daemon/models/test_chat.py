"""Chat models. Real ones answer; faults and tool calls that they will not make are scripted."""

import json
import time
from contextlib import aclosing

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.models import commands
from claude_hooks.daemon.models.chat import Chat, ChatOptions
from claude_hooks.providers import http
from claude_hooks.providers.chat import Message, Request, ToolOffer
from claude_hooks.providers.errors import ProviderError
from tests.support import claude_rig
from tests.support.stand_ins.scripted import Scripted, fails, says, stalls

CAPITAL = "What is the capital of France?"
WEATHER = ToolOffer(
    "weather", "Gets it.", {"type": "object", "properties": {"city": {"type": "string"}}}
)
ASKED = Request([Message("user", CAPITAL)], max_tokens=40)


class Sureness(msgspec.Struct, forbid_unknown_fields=True):
    sure: bool


class Unlogged:
    def configure(self, _):
        pass


@pytest.fixture
async def ask(user):
    """Asks through the service, as a feature would."""
    features = RunningFeatures(State(user.state.root), [commands.FEATURE], Unlogged())
    await features.start()

    async def run(model, request=ASKED, shape=None):
        await features.refresh()
        return await features.runtime.service(Chat).ask(
            request, ChatOptions("test", False, [model]), shape
        )

    yield run
    await features.close()


def use(user, server, **chat):
    user.use(
        openai_compatible={"url": f"{server.url}/v1"},
        anthropic={"url": server.url, "api_key": "dummy"},
        ollama={"url": server.url, "num_ctx": 512},
        chat=chat,
    )


def with_claude(user, claude, api):
    env = claude_rig.clean_env(user.home, api.url)
    user.use(claude_cli={"program": str(claude), "env": env}, chat={"retries": 0})


@pytest.mark.parametrize("scheme", ["openai", "anthropic", "ollama"])
async def test_a_real_model_answers_and_obeys_a_schema_and_is_entered(request, user, ask, scheme):
    use(user, request.getfixturevalue("ollama" if scheme == "ollama" else "smol"))
    answer = (await ask(f"{scheme}://smol")).answer
    assert "Paris" in answer.text and answer.input_tokens and answer.output_tokens
    if scheme != "anthropic":  # llama-server's imitation of that API takes no schema
        assert isinstance((await ask(f"{scheme}://smol", shape=Sureness)).value, Sureness)
    with pytest.raises(ProviderError, match="context"):
        await ask(f"{scheme}://smol", Request([Message("user", "word " * 2000)]))


async def test_a_real_tool_call_from_ollama(user, ask, ollama):
    use(user, ollama)
    fixed = {"name": {"const": "weather"}, "arguments": {"const": {"city": "Paris"}}}
    schema = {"type": "object", "properties": fixed, "required": list(fixed)}
    (call,) = (await ask("smol", Request(ASKED.messages, "", [WEATHER], schema, 60))).answer.calls
    assert (call.name, call.arguments) == ("weather", {"city": "Paris"})
    said = [
        *ASKED.messages,
        Message("assistant", "", [call]),
        Message("tool", "Sunny", answers=call),
    ]
    assert (await ask("smol", Request(said, max_tokens=8))).answer.text


async def test_openai_tool_calls_are_joined_from_pieces_and_sent_back(user, ask):
    def piece(index, **function):
        return {"choices": [{"delta": {"tool_calls": [{"index": index, "function": function}]}}]}

    pieces = [
        piece(0, name="weather", arguments='{"ci'),
        piece(1, name="weather", arguments="{oops"),
    ]
    with Scripted(
        lambda r: r.events(*pieces, piece(0, arguments='ty":"Oslo"}'), "[DONE]"), says("ok")
    ) as server:
        use(user, server)
        calls = (await ask("openai://m", Request(ASKED.messages, tools=[WEATHER]))).answer.calls
        assert [call.arguments for call in calls] == [{"city": "Oslo"}, None]
        await ask(
            "openai://m",
            Request([Message("assistant", "", calls), Message("tool", "3", answers=calls[0])]),
        )
    first, second = (request.body for request in server.requests)
    assert first["tools"][0]["function"]["parameters"] == WEATHER.parameters
    assert second["messages"][1]["tool_call_id"] == second["messages"][0]["tool_calls"][0]["id"]


async def test_anthropic_tool_calls_and_schemas(user, ask):
    replies = [claude_rig.tool("weather", city="Oslo"), claude_rig.Reply('{"sure": true}', when="")]
    with claude_rig.MockAPI(replies) as api:
        use(user, api)
        answer = (await ask("anthropic://m", Request(ASKED.messages, tools=[WEATHER]))).answer
        (call,) = answer.calls
        assert (call.arguments, answer.input_tokens, answer.output_tokens) == (
            {"city": "Oslo"},
            420,
            42,
        )
        said = [Message("assistant", "", [call]), Message("tool", "3", answers=call)]
        assert (await ask("anthropic://m", Request(said), Sureness)).value == Sureness(True)
    last = api.requests[-1]
    assert last.body["messages"][1]["content"][0]["tool_use_id"] == call.id
    assert last.body["output_config"]["format"]["schema"]["required"] == ["sure"]
    assert last.headers["x-api-key"] == "dummy"


async def test_claude_p_takes_schemas_and_tools(user, ask, claude):
    calls = [{"name": "weather", "arguments": {"city": "Oslo"}}]
    replies = [
        claude_rig.tool("StructuredOutput", sure=True),
        claude_rig.tool("StructuredOutput", calls=calls),
    ]
    with claude_rig.MockAPI(replies[:1]) as api:
        with_claude(user, claude, api)
        assert (await ask("claude://haiku", shape=Sureness)).value == Sureness(True)
        api.replies = replies[1:]
        (call,) = (
            await ask("claude://haiku", Request(ASKED.messages, tools=[WEATHER]))
        ).answer.calls
    assert call.arguments == {"city": "Oslo"}


def test_claude_p_triggers_no_hook_and_its_errors_are_no_answers(user, claude):
    settings, marker = json.loads(user.settings.read_text()), user.home / "a hook ran"
    spy = {"hooks": [{"type": "command", "command": f"touch '{marker}'"}]}
    for groups in settings["hooks"].values():
        groups.append(spy)
    user.settings.write_text(json.dumps(settings))
    replies = [
        claude_rig.Reply("The cause was Paris.", when=""),
        claude_rig.Reply(status=400, when=""),
    ]
    with claude_rig.MockAPI(replies + replies[1:] * 5) as api:
        with_claude(user, claude, api)
        done = user.cli("chat", "/clear why is it broken?", "--model", "claude://haiku")
        assert done.stdout == "The cause was Paris.\n"
        done = user.cli("chat", CAPITAL, "--model", "claude://haiku", code=1)
    assert "scripted error" in done.stderr and not done.stdout
    assert not marker.exists() and not user.memories() and not list(user.home.rglob("*.jsonl"))
    (row,) = user.json("cost", "--by", "model")
    assert (row["calls"], row["failed"], row["output_tokens"]) == (2, 1, 42) and row["dollars"]


@pytest.mark.slow
def test_retry_after_is_honoured_and_every_try_is_in_the_ledger(user):
    times = []

    def busy(request):
        times.append(time.monotonic())
        (fails(429, Retry_After=2) if len(times) == 1 else says("All well"))(request)

    with Scripted(busy) as server:
        use(user, server, model="openai://m", prices={"m": [1000, 10000]})
        assert user.cli("chat", "my password is hunter2222 ok").stdout == "All well\n"
    assert times[1] - times[0] >= 2 and "hunter2222" not in str(server.requests[0].body)
    (row,) = user.json("cost", "--by", "feature")
    assert row == {"feature": "chat", "calls": 2, "failed": 1, "input_tokens": 100} | {
        "output_tokens": 10,
        "dollars": 0.2,
        "unpriced": 0,
    }
    assert time.strftime("%Y-%m-%d") in user.cli("cost").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "tries", "cause"),
    [
        (stalls, 2, "stalled for 0.5 s"),
        (fails(503), 2, "answered 503: scripted fault"),
        (fails(401), 1, "answered 401"),
        (fails(429, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT"), 1, "answered 429"),
        (says(""), 2, "empty"),
        (lambda request: request.events({"choices": [{"delta": {"content": "cut"}}]}), 2, "early"),
        (lambda request: request.events({"choices": "nonsense"}), 1, "malformed"),
        (lambda request: request.reply(b"<html>"), 2, "early"),
    ],
)
def test_a_fault_is_never_passed_off_as_an_answer_and_the_chain_goes_on(user, fault, tries, cause):
    def by_model(request):
        (fault if request.body["model"] == "bad" else says("All well"))(request)

    with Scripted(by_model) as server:
        use(user, server, model="openai://bad", fallbacks=["openai://good"], retries=1)
        if fault is stalls:
            user.cli("chat", "hello", "--model", "openai://good")  # loading would count as a stall
            user.cli("config", "set", "chat.stall_seconds", "0.5")
            server.requests.clear()
        done = user.cli("chat", "hello", "--json")
    assert json.loads(done.stdout)["text"] == "All well" and cause in done.stderr
    assert [request.body["model"] for request in server.requests] == ["bad"] * tries + ["good"]


def test_without_a_model_it_says_how_to_set_one(user):
    assert "config set chat.model" in user.cli("chat", "hello", code=1).stderr
    assert "write one of" in user.cli("chat", "hello", "--model", "gpt://4", code=1).stderr
    assert "api_key" in user.cli("chat", "hello", "--model", "anthropic://x", code=1).stderr


@given(st.lists(st.text("ab é{}:", min_size=1)), st.sampled_from(["\n", "\r\n"]), st.integers(1, 9))
async def test_events_read_alike_however_the_bytes_are_cut(items, newline, size):
    data = "".join(
        f": ping{newline}event: x{newline}data: {i}{newline * 2}" for i in items
    ).encode()

    async def chunks():
        for start in range(0, len(data), size):
            yield data[start : start + size]

    async with aclosing(http.events(chunks())) as events:
        assert [event.decode() async for event in events] == items


@pytest.mark.parametrize(
    "error",
    [
        {"message": "No.", "code": "unsupported_parameter", "param": "max_tokens"},
        {"message": "Use 'max_completion_tokens'"},
    ],
)
async def test_a_model_that_thinks_is_given_room_and_its_limits_name(user, ask, error):
    def serve(request):
        if "max_tokens" in request.body:
            return request.reply([{"error": error}], 400)
        if request.body["max_completion_tokens"] > 1000:
            return says("Paris")(request)
        return request.events({"choices": [{"delta": {}, "finish_reason": "length"}]})

    with Scripted(serve) as server:
        use(user, server, retries=0)
        assert (await ask("openai://m")).answer.text == "Paris"


async def test_parallel_calls_under_one_index_stay_apart_and_keep_their_signatures(user, ask):
    def chunk(name, **more):
        call = {"index": 0, "id": name, "function": {"name": "weather", "arguments": "{}"}} | more
        return {"choices": [{"delta": {"tool_calls": [call]}}]}

    signed = {"extra_content": {"google": {"thought_signature": "s"}}}
    with Scripted(lambda one: one.events(chunk("a", **signed), chunk("b"), "[DONE]")) as server:
        use(user, server)
        calls = (await ask("openai://m")).answer.calls
        assert [(one.id, one.arguments) for one in calls] == [("a", {}), ("b", {})]
        await ask("openai://m", Request([Message("assistant", "", calls)]))
    assert signed.items() <= server.requests[1].body["messages"][0]["tool_calls"][0].items()


async def test_anthropics_thinking_goes_back_while_all_before_it_is_unchanged(user, ask):
    thinking = claude_rig.Reply(thinking="hm", tools=[("weather", {})], when="")
    with claude_rig.MockAPI([thinking]) as api:
        use(user, api)
        calls = (await ask("anthropic://m")).answer.calls
        said = [*ASKED.messages, Message("assistant", "", calls)]
        await ask("anthropic://m", Request(said))
        await ask("anthropic://m", Request(said, tools=[WEATHER]))
        await ask("anthropic://m", Request([Message("user", "Shortened"), said[1]]))
    same, *changed = (one.body["messages"][1]["content"][0] for one in api.requests[1:])
    assert same == {"type": "thinking", "thinking": "hm", "signature": "bW9jaw=="}
    assert [block["type"] for block in changed] == ["tool_use", "tool_use"]


async def test_thinking_between_calls_goes_back_in_its_place_or_not_at_all(user, ask):
    content = [
        {"type": "thinking", "thinking": "", "signature": "first"},
        {"type": "text", "text": "\nLooking.\n\n"},
        {"type": "tool_use", "id": "a", "name": "weather", "input": {}},
        {"type": "thinking", "thinking": "", "signature": "second"},
        {"type": "tool_use", "id": "b", "name": "weather", "input": {}},
    ]
    events = [
        {"index": at, "content_block": block | {"text": ""} if at == 1 else block}
        for at, block in enumerate(content)
    ]
    events.insert(2, {"index": 1, "delta": {"type": "text_delta", "text": content[1]["text"]}})
    with Scripted(lambda one: one.events(*events, {"delta": {"stop_reason": "tool_use"}})) as api:
        use(user, api)
        calls = (await ask("anthropic://m")).answer.calls
        for text in ("Looking.", "[REDACTED]"):
            await ask(
                "anthropic://m", Request([*ASKED.messages, Message("assistant", text, calls)])
            )
    same, changed = (one.body["messages"][1]["content"] for one in api.requests[1:])
    assert same == content
    assert [block["type"] for block in changed] == ["text", "tool_use", "tool_use"]
    assert "Looking" not in str(calls)


async def test_a_model_that_takes_tools_only_without_reasoning_is_asked_so(user, ask):
    error = {"message": "Function tools are not supported", "param": "reasoning_effort"}
    with Scripted(lambda request: request.reply({"error": error}, 400), says("ok")) as server:
        use(user, server)
        for _ in range(2):
            assert (await ask("openai://m", Request(ASKED.messages, tools=[WEATHER]))).answer.text
    assert [one.body.get("reasoning_effort") for one in server.requests] == [None, "none", "none"]


async def test_a_claude_code_from_before_safe_mode_runs_without_hooks(user, ask, tmp_path):
    (program := tmp_path / "claude").write_text(
        """#!/bin/sh
        cat > /dev/null
        case "$*" in
        *--safe-mode*) echo "error: unknown option '--safe-mode'" >&2; exit 1;;
        *disableAllHooks*) echo '{"type": "result", "result": "Paris"}';;
        esac"""
    )
    program.chmod(0o700)
    user.use(claude_cli={"program": str(program)}, chat={"retries": 0})
    assert (await ask("claude://m")).answer.text == "Paris"

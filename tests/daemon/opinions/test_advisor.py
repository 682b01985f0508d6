import json
import subprocess
import threading
from contextlib import closing

import apsw
import pytest

from tests.support.claude_rig import ask
from tests.support.stand_ins.scripted import Scripted, calls, fails, says, stalls
from tests.support.telemetry import KEY
from tests.support.user import eventually, write_files


@pytest.fixture
def advisor(user, shop, models):
    def run(*words, **options):
        return user.run("claude-advisor", *words, cwd=shop, **options)

    models.configure(advisor={})
    return run


def first(advisor, text="How is tax added?", **options):
    return advisor("turn", "t", "--first", "--message", text, **options)


def results(body):
    return [one["content"] for one in body["messages"] if one["role"] == "tool"]


def overflows(request):
    error = {"code": 400, "type": "exceed_context_size_error", "message": "No room."}
    request.reply({"error": error}, 400)


def overflows_in_words(request):
    error = {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}
    request.reply({"error": error}, 400)


def test_a_conversation_with_tools_that_outlives_a_restart(user, shop, advisor, models):
    memory = user.remember(shop, "The tax rate rose in January")
    looks = (
        ("read_file", {"path": "shop/pricing.py", "start_line": "7", "end_line": None}),
        ("lookup_symbol", {"symbol": "with_tax"}),
    )
    looks += (
        ("recall_memory", {"query": "tax rate"}),
        ("grep", {"pattern": "tax_rate", "case_insensitive": True}),
    )
    models.steps = [
        calls(*looks),
        says("<think>hm</think>At shop/pricing.py:8, not shop/tax.py:1."),
        says("Yes."),
    ]
    done = first(advisor, "-", stdin=f"How is tax added? {KEY}".encode())
    assert done.stdout.startswith(
        "At shop/pricing.py:8, not shop/tax.py:1 [unverified: no such file]."
    )
    assert "2 citations, 1 unverified" in done.stdout and "read_file shop/pricing.py" in done.stderr
    read, found, recalled, matched = results(models.asked()[1])
    assert "7: def with_tax" in read and "Order.total" in found and "January" in recalled
    assert "shop/pricing.py:3: TAX_RATE" in matched and KEY not in str(models.asked())
    assert "has begun" in first(advisor, code=1).stderr
    user.ctl("restart")
    assert json.loads(advisor("turn", "t", "--message", "Sure?", "--json").stdout)["turn"] == 2
    assert models.asked()[2]["messages"][:-2] == models.asked()[1]["messages"]
    user.cli("memory", "forget", memory, cwd=shop)
    assert "no conversation" in advisor("turn", "t", "--message", "And?", code=1).stderr
    assert b"January" not in user.stored_bytes()


def test_the_tools_keep_to_the_project(user, shop, advisor, models):
    hidden = ".env", "ignored.txt", "id_rsa", "private/plan.py", "../outside.txt"
    write_files(
        shop, dict.fromkeys(hidden, "def quokka(): pass") | {".gitignore": "ignored.txt\n.claude*"}
    )
    (shop / "private/.claude-hooks-disable").touch()
    for name, target in {
        "out": "../outside.txt",
        "in": "ignored.txt",
        "up": "..",
        "fine": "README.md",
    }.items():
        (shop / name).symlink_to(target)
    paths = (
        *hidden,
        "out",
        "in",
        "up/outside.txt",
        ".git/config",
        str(user.home / "outside.txt"),
        "a\0b",
    )
    reads = [("read_file", {"path": one}) for one in paths]
    rest = (
        ("grep", {"pattern": "quok"}),
        ("glob", {"pattern": "*"}),
        ("lookup_symbol", {"symbol": "quok*"}),
    )
    models.steps = [
        calls(*reads[:8]),
        calls(*reads[8:], *rest, ("read_file", {"path": f"{shop}/fine"})),
        says("No."),
    ]
    first(advisor)
    told = results(models.asked()[-1])
    assert all(one.startswith("Error") for one in told[: len(paths)]) and "# Shop" in told[-1]
    assert "quokka" not in str(told) and ".env" not in told[-3] and "plan.py" not in told[-3]
    (shop / ".claude-hooks-disable").touch()
    assert "keeps this project" in advisor("turn", "t", "--message", "And?", code=1).stderr


@pytest.mark.slow
def test_bad_calls_go_back_as_errors_and_the_last_step_must_answer(advisor, models):
    advisor("set-effort", "low")
    advisor("set-tools", "GREP, read_file")
    bad = (
        ("write_file", {}),
        ("grep", "{not json"),
        ("grep", {}),
        ("grep", {"patern": "x"}),
        ("glob", {"pattern": "*"}),
    )
    models.steps = [calls(*bad), *[calls(("grep", {"pattern": "x"}))] * 2, says("Enough.")]
    assert first(advisor).stdout.startswith("Enough.")
    errors = results(models.asked()[1])
    causes = (
        "no tool write_file",
        "one JSON object",
        "`pattern`",
        "no argument patern",
        "no tool glob",
    )
    assert all(cause in error for cause, error in zip(causes, errors, strict=True))
    assert (
        "tools" not in (last := models.asked()[3])
        and "final answer" in last["messages"][-1]["content"]
    )


@pytest.mark.parametrize(
    ("fault", "said"),
    [(says(""), "empty"), (stalls, "stalled"), (fails(429, Retry_After=0), "429")],
)
@pytest.mark.slow
def test_a_fault_is_tried_again_and_then_reported(advisor, models, fault, said):
    models.configure(advisor={}, chat={"model": "openai://m", "retries": 1, "stall_seconds": 1})
    models.steps = [fault, says("Mended."), fault, fault, says("Again.")]
    assert first(advisor).stdout.startswith("Mended.")
    failed = advisor("turn", "t", "--message", "lost", code=1)
    assert said in failed.stderr and not failed.stdout
    advisor("turn", "t", "--message", "kept")
    assert "lost" not in str(models.asked()[-1])


@pytest.mark.slow
def test_an_overflow_shortens_results_and_a_reset_is_advised(user, shop, advisor, models):
    write_files(shop, {"long.txt": "line\n" * 1000})
    models.steps = [
        calls(("read_file", {"path": "long.txt"})),
        fails(413),
        says("Read."),
        overflows,
        overflows_in_words,
    ]
    advisor("set-model", "openai://m", "256")
    first(advisor)
    assert [len(results(one)[0]) > 3000 for one in models.asked()[1:]] == [True, False]
    for _ in range(2):
        assert "reset t" in advisor("turn", "t", "--message", "More", code=1).stderr
    advisor("reset", "t", "--carryover", "We read long.txt")
    usage = {
        "choices": [{"delta": {"content": "Half"}, "finish_reason": "length"}],
        "usage": {"prompt_tokens": 200, "completion_tokens": 9},
    }
    models.steps = [lambda request: request.events(usage)]
    shown = advisor("turn", "t", "--message", "More").stdout
    assert "Cut short" in shown and "A reset is due" in shown
    (_, only) = models.asked()[-1]["messages"]
    assert "We read long.txt" in only["content"] and "Deleted 0" in advisor("cleanup").stdout
    with closing(apsw.Connection(str(user.state.root / "agents.db"))) as connection:
        connection.execute("UPDATE records SET time = time - 86401")
    assert "Deleted 1" in advisor("cleanup").stdout


def test_settings_and_the_probe(user, advisor, models):
    assert "4,096 tokens" in advisor("get-model").stdout
    assert advisor("set-tools", "none").stdout == "none\n" == advisor("get-tools").stdout
    assert "some of" in advisor("set-tools", "bash", code=1).stderr
    with Scripted(lambda one: one.reply({"model_info": {"qwen.context_length": 40960}})) as ollama:
        models.configure(advisor={}, ollama={"url": ollama.url})
        assert (
            advisor("set-model", "qwen3:8b").stdout
            == "ollama://qwen3:8b (context: 40,960 tokens)\n"
        )
    models.configure(advisor={}, consultants={}, chat={})
    assert "set-model NAME" in first(advisor, code=1).stderr and not user.checks()["advisor"]["ok"]
    assert (
        "set-role all" in user.run("claude-consultants", "consult", "--message", "x", code=1).stderr
    )


def test_the_advisor_and_a_council_on_a_real_model(user, shop, smol):
    brief = {"enabled": True, "tools": [], "answer_tokens": 24, "effort": "low"}
    chat = {"model": "openai://smol"}
    user.use(
        advisor=brief,
        consultants=brief | {"parallel": 1},
        chat=chat,
        openai_compatible={"url": f"{smol.url}/v1"},
    )
    question = "--message", "What is the capital of France?"
    assert "Paris" in user.json("advisor", "turn", "t", "--first", *question, cwd=shop)["answer"]
    answer = user.json("consultants", "consult", *question, cwd=shop)
    roles = user.json("consultants", "status", answer["sid"])["roles"]
    assert set(roles.values()) == {"done"} and "synthesizer" in roles and answer["answer"]


def test_the_skill_reaches_the_real_claude_code(claude, user):
    user.turn_on(advisor={"model": "ollama://small"})
    assert ask(claude, user, user.folder(), "/get-advice ask why").model_saw(
        "The user wrote: ask why"
    )


def test_a_call_written_as_text_or_bare_thinking_is_no_answer(advisor, models):
    written = says('<tool_call>{"name": "grep"}</tool_call>')
    models.steps = [written, says("<think>hm</think>"), says("At last."), written]
    assert first(advisor).stdout.startswith("At last.")
    assert "tool call as text" in advisor("turn", "t", "--message", "And?", code=1).stderr


@pytest.mark.slow
def test_the_model_is_hung_up_on_when_the_asker_leaves(user, shop, advisor, models):
    left = threading.Event()
    models.steps = [lambda request: (stalls(request), left.set())]
    command = [user.programs / "claude-advisor", "turn", "t", "--first", "--message", "Why?"]
    with subprocess.Popen(command, cwd=shop, env=user.env) as asker:
        eventually(models.asked)
        asker.kill()
    assert left.wait(15)
    assert "no conversation" in advisor("turn", "t", "--message", "And?", code=1).stderr

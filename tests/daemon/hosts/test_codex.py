"""Codex's payloads and rollouts, written out here. `test_real_agents.py` runs Codex itself."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.hosts import events, known, patches
from claude_hooks.daemon.hosts.requests import ApiRequest
from claude_hooks.daemon.turns.transcript_files import Transcript

CODEX = known.named("codex")
SESSION = "01a2cdb8-4cd4-7271-8b64-2747c0508aa4"
PATCH = """*** Begin Patch
*** Add File: new.py
+x = 1
*** Update File: old.py
*** Move to: moved.py
@@
-y = 1
+y = 2
*** Delete File: ../gone.py
*** End Patch"""


def line(kind, /, **payload):
    return {"timestamp": "2026-12-01T10:00:00Z", "type": kind, "payload": payload}


def started(turn, trigger=None):
    attribution = {"turn_attribution": {"turn_trigger": trigger}} if trigger else {}
    return line("event_msg", type="task_started", turn_id=turn, **attribution)


def item(kind, **fields):
    return line("event_msg", type="item_completed", item={"type": kind} | fields)


def said(kind, text):
    return item(kind, content=[{"type": "text", "text": text}])


def rollout(folder, *lines, source="cli", mode="paginated"):
    heading = line("session_meta", id=SESSION, cwd="/shop", source=source, history_mode=mode)
    path = folder / f"rollout-2026-12-01T10-00-00-{SESSION}.jsonl"
    texts = [one if isinstance(one, str) else json.dumps(one, separators=",:") for one in lines]
    path.write_text("\n".join([json.dumps(heading), *texts, ""]))
    return str(path)


def segments(path):
    return [reading.segment for reading in Transcript(path).readings()]


def heard(event, path="", **fields):
    payload = {"hook_event_name": event, "cwd": "/shop/src", "transcript_path": path} | fields
    return CODEX.hear(json.dumps(payload).encode(), event, {})


def test_a_patch_is_judged_file_by_file():
    found = heard("PreToolUse", tool_name="apply_patch", tool_input={"command": PATCH}).events
    assert [(one.tool_name, one.tool_input["file_path"]) for one in found] == [
        ("Write", "/shop/src/new.py"),
        ("Edit", "/shop/src/old.py"),
        ("Edit", "/shop/src/moved.py"),
        ("Edit", "/shop/gone.py"),
    ]
    assert found[2].tool_input["new_string"] == "y = 2"


@pytest.mark.parametrize(
    ("opening", "written"),
    [
        ("apply_patch", ["/shop/src/new.py"]),
        ("cd 'a b' && apply_patch", ["/shop/src/a b/new.py"]),
        ("cat", []),
    ],
)
def test_so_is_one_that_is_written_as_a_command(opening, written):
    call = {"command": f"{opening} <<'EOF'\n{PATCH}\nEOF"}
    command, *edits = heard("PreToolUse", tool_name="Bash", tool_input=call).events
    assert command.tool_input == call and [one.edited_file for one in edits[:1]] == written


@given(st.lists(st.sampled_from(PATCH.split("\n")) | st.text(max_size=20)))
def test_any_patch_gives_whole_paths(lines):
    for _, arguments in patches.calls_in("\n".join(lines), "/shop", with_removals=True):
        assert arguments["file_path"].startswith("/")


def test_a_failure_is_known_from_the_rollout(tmp_path):
    path = rollout(tmp_path, started("t"), item("CommandExecution", id="c", exit_code=3))
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": "boom"}
    (failed,) = heard("PostToolUse", path, tool_use_id="c", **call).events
    assert isinstance(failed, events.PostToolUseFailure) and failed.error == "Exit code 3\nboom"
    assert type(heard("PostToolUse", path, tool_use_id="d", **call).events[0]) is events.PostToolUse


@pytest.mark.parametrize(
    ("source", "trigger", "attended"),
    [("cli", "user", True), ("cli", None, True), ("cli", "exec", False), ("exec", None, False)],
)
def test_only_a_persons_turn_is_attended(tmp_path, source, trigger, attended):
    path = rollout(tmp_path, started("t", trigger), said("UserMessage", "Hi"), source=source)
    assert heard("UserPromptSubmit", path, turn_id="t").attended == attended
    assert segments(path)[0].unattended != attended
    assert not heard("UserPromptSubmit", turn_id="t").attended


def test_a_rollout_of_an_earlier_release(tmp_path):
    def call(name, output, **fields):
        yield line("response_item", type="function_call", call_id=name, name=name, **fields)
        yield line("response_item", type="function_call_output", call_id=name, output=output)

    path = rollout(
        tmp_path,
        started("t"),
        line("event_msg", type="user_message", message="Mend the build"),
        *call(
            "exec_command", "Process exited with code 2\nOutput:\nboom", arguments='{"cmd":"make"}'
        ),
        *call("apply_patch", "Exit code: 0", input=PATCH),
        "{ not JSON",
        item("FileChange"),
        line("event_msg", type="agent_message", message="Mended."),
        mode=None,
    )
    transcript = Transcript(path)
    (segment,) = (one.segment for one in transcript.readings())
    assert (segment.id, segment.host, transcript.unreadable) == ("t", "codex", 1)
    assert (
        segment.edited == ["/shop/new.py", "/shop/moved.py"] and "boom" in segment.failing["make"]
    )
    assert [one.text for one in segment.utterances][::2] == ["Mend the build", "Mended."]


def test_reading_goes_on_from_the_middle_of_a_turn(tmp_path):
    first = [started("t"), said("UserMessage", "One")]
    (begun,) = segments(rollout(tmp_path, *first))
    rest = [said("AgentMessage", "Done."), started("u"), said("UserMessage", "Two")]
    later = Transcript(rollout(tmp_path, *first, *rest)).readings(begun)
    assert [(one.segment.id, len(one.segment.utterances)) for one in later] == [("t", 2), ("u", 1)]


def test_a_count_that_is_written_twice_is_one_request(tmp_path):
    usage = {"input_tokens": 400, "cached_input_tokens": 300, "output_tokens": 42}
    info = {"last_token_usage": usage, "total_token_usage": {"total_tokens": 442}}
    count = line("event_msg", type="token_count", info=info)
    path = rollout(tmp_path, started("t"), line("turn_context", model="m"), count, count)
    found = [one for one, _ in CODEX.transcripts.requests(path, 0) if isinstance(one, ApiRequest)]
    assert len({one.id for one in found}) == 1 and found[0].model == "m"
    assert (found[0].counts["input"], found[0].counts["cache_read"]) == (100, 300)


@pytest.mark.parametrize("output", ["", "collecting"])
def test_a_command_that_was_cut_short_has_neither_passed_nor_failed(tmp_path, output):
    def ran(command, code, output):
        fields = {"status": "failed", "exit_code": code, "aggregated_output": output}
        return item("CommandExecution", command=command, **fields)

    commands = [ran("pytest", 1, "boom"), ran("pytest", -1, output), ran("npm start", -1, output)]
    (segment,) = segments(rollout(tmp_path, started("t"), said("UserMessage", "Mend"), *commands))
    assert segment.failing == {"pytest": "boom"} and "npm start" in segment.commands


def test_a_session_without_a_rollout_keeps_the_folder_of_its_prompt():
    heard("UserPromptSubmit", session_id="ephemeral", cwd="/shop")
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "cwd": "/shop/private"}
    assert heard("PreToolUse", session_id="ephemeral", **call).start_folder == "/shop"

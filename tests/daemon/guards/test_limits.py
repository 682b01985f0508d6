"""Bad input, and guards that are late or away."""

import json
import re
import subprocess
import threading
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from claude_hooks.daemon.core.serving.dispatch import call_for
from claude_hooks.daemon.guards.process_guard.polling import endless_waits
from claude_hooks.daemon.guards.process_guard.self_match import self_matches
from claude_hooks.daemon.guards.safety_scan.rules import RULES
from claude_hooks.daemon.guards.safety_scan.targets import targets
from claude_hooks.daemon.hosts.agent import Heard
from claude_hooks.daemon.hosts.events import PreToolUse
from claude_hooks.daemon.workspace.shell import scripts
from claude_hooks.daemon.workspace.shell.model import CommandContext
from claude_hooks.daemon.workspace.shell.reading import OutOfTimeError
from tests.support.guards import reason_of, shell, verdict_of
from tests.support.user import eventually

PIECES = r"""rm -rf git checkout -- find -exec xargs -I {} ; && || | & ( ) $( ` " ' \ { } ${ $x ~
< > <<E E <<< # = x=1 for in do done while if then fi bash -c eval ssh sudo env python3 psql
pkill -f ps grep awk kill sleep cd echo printf cat tee mktemp -p trap read $' é 数
@' chmod rsync -name ! iex"""
TABLE = "".join(f"| item {n} | {n} |\n" for n in range(1000))


def commands_in(text, language="bash"):
    return scripts.read(text, language, CommandContext("/p", shell_text=text), {})


@given(st.lists(st.sampled_from([*PIECES.split(), "\n", " "]), max_size=14), st.sampled_from(" \0"))
@pytest.mark.parametrize("language", ["bash", "powershell", "rough"])
def test_any_text_can_be_read_and_judged(language, pieces, gap):
    script = commands_in(gap.join(pieces), language)
    found = [*self_matches(script, {}), *endless_waits(script)]
    for command in script.commands:
        found += [rule.name for rule in RULES.against(command)]
        found += [target.path for target in targets(command)]
    assert all(isinstance(one, str) for one in found)


@given(st.text(st.characters(exclude_characters="\0\r", exclude_categories=["Cs"]), max_size=40))
def test_quoted_text_is_one_argument_and_never_a_command(text):
    quoted = "'" + text.replace("'", "'\"'\"'") + "'"
    (command,) = commands_in(f"grep {quoted}").commands
    assert command.arguments == [text]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo " + "a" * (1 << 20), "1 MiB"),
        ("echo " + "$(echo " * 51 + ")" * 51, "nested"),
        ("(" * 5000 + "ls" + " )" * 5000, "nested"),
        ("eval " * 60 + "ls", "nested"),
        ("ls; " * 200_000 + "rm -rf ~", "outside|in time"),  # by the speed of the machine
        ("cat <<E\n" + "a $x " * 100_000 + "\nE\nrm -rf ~", ""),
        ("cat <<E\n" * 3000 + "rm -rf ~", ""),
        ("rm -rf " + "a " * 500_000 + "~", "outside|in time"),
        ("a | " * 15_000, "1,000 pipes"),
        ("cat <<E\n" + "a | " * 15_000 + "\nE\nrm -rf ~", "outside"),
        (f"cat > t.md <<'T'\n{TABLE}T\nrm -rf $(find ~ -name old)", "find|outside"),
        (f"cat > t.md <<T\n{TABLE}T\necho 'DROP TABLE a;' | psql shop", "(?i)table|data"),
        ("bash <<'E'\n" + "a | " * 15_000 + "\nE", "1,000 pipes"),
        ('echo "$(' + "a | " * 15_000 + ')"', "1,000 pipes"),
    ],
    ids=range(14),
)
def test_a_command_past_the_limits_is_asked_about(guarded, command, cause):
    pid = guarded.pid

    def answer_with_that_cause():
        output = shell(guarded.session(guarded.project), command)
        return output if output and re.search(cause, reason_of(output)) else None

    # Again if a busy machine has made the guard or its parser miss a deadline.
    assert verdict_of(eventually(answer_with_that_cause)) == "ask" and guarded.pid == pid


def test_a_command_that_the_parser_has_no_time_for_is_read_to_its_end_as_text(monkeypatch):
    def too_slow(*_):
        raise OutOfTimeError

    monkeypatch.setitem(scripts._readers(), "bash", too_slow)
    script = commands_in("ls; " * 100 + "rm -rf ~")
    assert not script.parsed and script.commands[-1].program == "rm"


async def test_a_step_that_never_looks_at_the_clock_is_not_waited_for(monkeypatch):
    released = threading.Event()
    monkeypatch.setitem(scripts._readers(), "bash", lambda *_: released.wait(10))
    event = PreToolUse(tool_name="Bash", tool_input={"command": "ls; " * 1000})
    call = replace(call_for(event, Heard(), 0, {}), deadline=time.monotonic() + 0.2)
    with pytest.raises(OutOfTimeError):
        await scripts.script_of(call)
    released.set()


@pytest.mark.parametrize(
    "command",
    [
        "cat > a <<'E'\n" + "rm -rf /\n" * 100_000 + "E",
        "echo " + "$(echo " * 49 + ")" * 49,
        " && ".join(["true"] * 500),
        "a=x; " + "a=$a$a; " * 60,
        "echo aaaaaaaaaa > f\n" + ("(" + "cat f;" * 10 + ") > f\n") * 12,
        "ps aux | awk '" + " " * 80_000 + "' | xargs kill",
        None,
        ["ls"],
        f"cat > prices.md <<'E'\n{TABLE}rm -rf /\nE",
        f"gh pr create --body '{TABLE}'",
        f"gh pr create --body \"$(cat <<'E'\n{TABLE}E\n)\"",
    ],
    ids=range(11),
)
def test_a_large_or_odd_but_harmless_command_passes(guarded, command):
    assert shell(guarded.session(guarded.project), command) == {}


@pytest.mark.parametrize("on_failure", ["pass", "ask"])
@pytest.mark.slow
def test_a_guard_that_is_frozen_or_stopped(user, on_failure):
    user.cli("config", "set", "guards.on_failure", on_failure)
    session = user.session(folder := user.folder())
    assert shell(session, "ls") == {}
    (daemon := psutil.Process(user.pid)).suspend()
    assert verdict_of(shell(session, "ls")) == on_failure
    daemon.resume()
    user.ctl("stop")
    assert verdict_of(shell(session, "ls")) == on_failure
    assert session.fire("PreToolUse", tool_name="Read", tool_input={}) == {}
    session.cwd = user.folder()
    (session.cwd / ".claude-hooks-disable").touch()
    assert verdict_of(shell(session, "ls")) == on_failure
    (folder / ".claude-hooks-disable").write_text("keep: memory")
    assert shell(session, "ls") == {}


def test_a_marker_can_keep_the_guards(guarded):
    session = guarded.session(folder := guarded.folder())
    for marker, verdict in (("", "pass"), ("keep: guards", "ask")):
        (folder / ".claude-hooks-disable").write_text(marker)
        assert verdict_of(shell(session, "sudo ls")) == verdict


def test_going_into_a_marked_folder_sheds_no_guard_and_leaves_no_record(guarded):
    session = guarded.session(start := guarded.folder())
    session.cwd = guarded.folder(f"{start.name}/zebrafish")
    (session.cwd / ".claude-hooks-disable").touch()
    assert verdict_of(shell(session, "sudo ls merger")) == "ask"
    session.prompt_id = "begun-there"
    session.fire("UserPromptSubmit", prompt="Go on")
    assert verdict_of(shell(session, "sudo ls merger")) == "ask"
    session.cwd, session.prompt_id = start, "later"
    shell(session, "sudo ls logged-after-them")
    eventually(lambda: "logged-after-them" in str(guarded.call("guard log")))
    assert not re.search(rb"ls merger|zebrafish", guarded.stored_bytes())


def test_nor_does_it_in_a_codex_session_whose_start_is_not_on_record(guarded):
    (private := guarded.folder() / ".claude-hooks-disable").touch()
    call = {"hook_event_name": "PreToolUse", "session_id": "ephemeral", "cwd": str(private.parent)}
    call |= {"tool_name": "Bash", "tool_input": {"command": "sudo ls"}}
    shim = [
        f"codex:{one}" if one == "PreToolUse" else one for one in guarded.registered()["PreToolUse"]
    ]
    guarded.settle()
    answer = subprocess.check_output(shim, input=json.dumps(call).encode(), env=guarded.env)
    assert verdict_of(json.loads(answer)) == "deny"


def test_a_call_that_reaches_into_a_marked_folder_leaves_no_record(guarded):
    session = guarded.session(start := guarded.folder())
    (guarded.folder(f"{start.name}/okapi") / ".claude-hooks-disable").touch()
    for command in ("cd okapi && sudo ls", "sudo cat okapi/merger.md"):
        assert verdict_of(shell(session, command)) == "ask"
    shell(session, "sudo ls logged-after-those")
    eventually(lambda: "logged-after-those" in str(guarded.call("guard log")))
    assert b"okapi" not in guarded.stored_bytes()

import json
import shutil
import sys
import wave

import pytest

from tests.conftest import in_full_run
from tests.support.stand_ins.scripted import Scripted, fails
from tests.support.telemetry import replay
from tests.support.user import eventually

RECORD = "import json, sys; print(json.dumps(sys.argv[2:]), file=open(sys.argv[1], 'a'))"


@pytest.fixture
def recorder(user):
    (log := user.home / "calls").touch()

    def calls(count):
        eventually(lambda: log.read_text().count("\n") >= count)
        return [json.loads(line) for line in log.read_text().splitlines()]

    calls.command = [sys.executable, "-c", RECORD, str(log)]
    return calls


def sound(file):
    with wave.open(file) as reader:
        return reader.getframerate(), reader.readframes(10**6)


def test_a_push_for_each_occasion_with_no_shell(user, recorder):
    user.turn_on(push={"command": [*recorder.command, "{event}"]})
    session = user.session(user.folder("-shop $(touch x)"))
    replay(session, "SubagentStop.compaction")
    replay(session, "Notification.permission_prompt", notification_type="auth_success")
    for count, name in enumerate(("Notification.permission_prompt", "SubagentStop", "Stop"), 1):
        replay(session, name)
        recorder(count)
    assert recorder(3) == [
        ["attention", "Claude in shop touch x needs your permission."],
        ["subagent_done", "Claude in shop touch x has a result from the general-purpose subagent."],
        ["turn_done", "Claude in shop touch x has finished."],
    ]


@pytest.mark.slow
def test_a_failing_command_is_a_problem_until_it_works(user, recorder):
    user.turn_on(push={"command": ["no-such-notifier"]}).session(user.folder()).stop("Done.")
    assert "not on the PATH" in eventually(lambda: user.problems().get("push.failing"))["message"]
    assert not user.checks()["push"]["ok"]
    user.turn_on(push={"command": recorder.command}).cli("push", "test")
    assert "push.failing" not in user.problems() and user.checks()["push"]["ok"]


def test_the_voices_are_tried_in_order_and_each_phrase_is_paid_once(request, user, recorder):
    in_full_run(request, shutil.which("espeak-ng"), "espeak")

    def speaks(request):
        request.reply(b"\1\2" * 100, Content_Type="audio/pcm")

    with Scripted(speaks, fails(401)) as eleven, Scripted(speaks, fails(500)) as openai:
        services = {"elevenlabs_url": eleven.url, "elevenlabs_key": "key-one"}
        services |= {"openai_url": openai.url, "openai_key": "key-two"}
        user.turn_on(speech={"player": recorder.command} | services)
        for count, project in enumerate(("shop", "shop", "blog", "wiki"), 1):
            user.session(user.folder(project)).stop("Done.")
            recorder(count)
    first, again, second, third = (sound(file) for (file,) in recorder(4))
    assert first == again == (22050, b"\1\2" * 100) and second[0] == 24000
    assert len(third[1]) > 22050 and len(set(third[1])) > 200  # espeak-ng has really spoken
    assert len(eleven.requests) == 3 and eleven.requests[0].headers["xi-api-key"] == "key-one"
    assert openai.requests[0].body["input"] == "Claude in blog has finished."
    assert "system voice" in user.problems()["speech.voice"]["message"]
    user.turn_on(speech={"player": ["false"]})
    assert "could not play" in user.cli("speech", "test", code=1).stderr


def test_a_key_in_the_environment_is_not_spent_unasked(user):
    said = user.cli("enable", "speech", env={"OPENAI_API_KEY": "key-two"}).stderr
    assert "is not used" in said and b"key-two" not in user.stored_bytes()

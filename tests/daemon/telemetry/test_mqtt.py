import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.core.config import remote_keys
from claude_hooks.daemon.core.feature_set import schema_of
from claude_hooks.daemon.registry import REGISTRY
from claude_hooks.daemon.telemetry.mqtt.messages import topic_level
from tests.conftest import in_full_run
from tests.support import servers
from tests.support.claude_rig import Reply, ask, tool
from tests.support.telemetry import KEY, ROOT, Listener, replay, retained, whole_life
from tests.support.user import eventually, git


def connect(user, broker, **more):
    return user.turn_on(mqtt={"host": "127.0.0.1", "port": broker.port, "device": "desk"} | more)


@pytest.fixture
def heard(broker):
    with Listener(broker) as listener:
        yield listener


def test_the_whole_lifecycle_goes_out_without_content(user, broker, heard):
    whole_life(session := connect(user, broker).session(user.repository("shop")))
    (end,) = heard.on("claude/session_end")
    assert (end["session_id"], end["cwd"]) == (session.id, str(session.cwd))
    assert (end["usage"]["output_tokens"], end["usage"]["requests"]) == (34, 2)
    topics = [name.removeprefix(ROOT).removeprefix("claude/") for name, _ in heard.messages]
    expected = """status session_start activity/pre_tool permission/request activity/post_tool
        activity/post_tool tool_failure task/created permission/denied notification subagent_start
        subagent_stop pre_compact post_compact task/completed swarm/idle session_stop session_end"""
    assert [one for one in topics if "context" not in one] == expected.split()
    assert [one["status"] for one in heard.on("activity/post_tool")] == ["complete", "error"]
    assert heard.on("claude/subagent_stop")[0]["duration_sec"] > 0
    assert heard.on("claude/swarm/idle")[0]["reply_topic"].endswith(f"chat_in/{session.id}")
    assert "zanzibar" not in str(heard.messages) and user.checks()["mqtt"]["ok"]


def test_content_is_sent_if_asked_for_and_redacted(user, broker, heard):
    whole_life(connect(user, broker, content=True, compaction=False).session(user.folder()))
    heard.on("claude/session_end")
    assert heard.on("claude/user_prompt")[0]["prompt"].endswith("service with [REDACTED]")
    assert heard.on("activity/pre_tool")[0]["target"] == "deploy zanzibar --token [REDACTED]"
    assert heard.on("claude/task/created")[0]["title"] == "Mend zanzibar"
    assert KEY not in str(heard.messages) and "compact" not in str([t for t, _ in heard.messages])
    assert KEY.encode() not in user.stored_bytes()


def test_the_context_is_retained_until_the_last_session_ends(user, broker, heard):
    git(shop := user.repository("shop"), "switch", "-qc", "fix")
    (shop / "new.py").touch()
    first, second = connect(user, broker).session(shop), user.session(user.folder())
    first.start()
    second.start()
    second.fire("SessionEnd")
    assert heard.on("claude/git/context", 4)[2]["state"] == "ended"
    context = json.loads(retained(broker)["claude/session/context"])
    assert (context["session_id"], context["branch"], context["uncommitted_files"]) == (
        first.id,
        "fix",
        1,
    )
    assert json.loads((shop / ".git/claude-session-context.json").read_text()) == context
    first.fire("SessionEnd")
    heard.on("claude/git/context", 6)
    eventually(lambda: len(retained(broker)) == 1)
    assert retained(broker) == {"claude/status": "online"}


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_the_status_says_offline_however_the_daemon_ends(user, broker, heard, ending):
    connect(user, broker).call("ping")
    heard.on("claude/status")
    user.ctl(ending)
    assert heard.on("claude/status", 2) == ["online", "offline"]


def test_events_wait_through_an_outage_and_a_restart_and_come_in_order(user, broker, heard):
    session = connect(user, broker, queue_size=5).session(user.folder())
    replay(session, "PreToolUse.Read", tool_use_id="before")
    heard.on("activity/pre_tool")
    broker.stop()
    for number in range(7):
        assert replay(session, "PreToolUse.Read", tool_use_id=str(number)) == {}
    eventually(lambda: user.problems().keys() >= {"mqtt.server", "mqtt.dropped"})
    user.ctl("restart")
    assert "5 waiting, 2 dropped" in user.checks()["mqtt"]["finding"]
    broker.start()
    ids = [one["tool_use_id"] for one in heard.on("activity/pre_tool", 6)]
    assert ids == ["before", *"23456"]
    eventually(lambda: "mqtt.server" not in user.problems())


def test_a_frozen_broker_holds_up_no_hook(user, broker, heard):
    session = connect(user, broker).session(user.folder())
    session.start()
    heard.on("claude/session_start")
    broker.freeze()
    whole_life(session)
    assert not [key for key in user.problems() if key.startswith("hook.")]


def test_an_opted_out_folder_sends_nothing(user, broker, heard):
    (folder := user.folder()).joinpath(".claude-hooks-disable").write_text("keep: memory, mailbox")
    whole_life(connect(user, broker).session(folder))
    user.session(user.folder()).fire("SessionEnd")
    heard.on("claude/session_end")
    assert str(folder) not in str(heard.messages)


def test_remote_flags_switch_telemetry_and_nothing_else(user, broker, heard):
    flags = {"activity_heartbeat": False, "push.turn_done": False, "autocommit": True}
    flags |= {"autocommit.push": True, "process_guard.enabled": False, "mqtt.content": True}
    flags |= {"mongo_logging": True, "mongo.prompts": True}
    heard.publish("claude/hooks_config", json.dumps(flags))
    assert connect(user, broker).checks()["mqtt"]["ok"] and user.json("config", "get", "mqtt.tools")
    connect(user, broker, remote_flags=True).call("ping")
    eventually(lambda: not user.json("config", "get", "mqtt.tools"))
    sources = user.json("config", "show", "--sources")
    assert {key for key in sources if "remote:" in sources[key]} == {"mqtt.tools", "push.turn_done"}
    shown = user.cli("config", "show").stdout
    assert f"tools = false # remote: {ROOT}claude/hooks_config" in shown
    assert (
        'device = "desk" # config.toml' in shown
        and "autocommit.push" in user.checks()["remote flags"]["finding"]
    )
    whole_life(user.session(user.folder()))
    heard.on("claude/session_end")
    assert "activity" not in str([topic for topic, _ in heard.messages])
    heard.publish("claude/hooks_config", "not json")
    eventually(lambda: "mqtt.flags" in user.problems())
    connect(user, broker)
    assert user.json("config", "get", "mqtt.tools")
    heard.publish("claude/hooks_config", "")
    connect(user, broker, remote_flags=True).call("ping")
    eventually(lambda: not user.state.overrides.exists())


def test_only_telemetry_and_notifications_can_be_switched_from_afar(newcomer):
    keys = remote_keys(schema_of(REGISTRY))
    assert {key.partition(".")[0] for key in keys} == {
        "mqtt",
        "mongo",
        "omnispindle",
        "speech",
        "push",
    }
    assert not {key.partition(".")[2] for key in keys} & {"enabled", "content", "transcripts"}


def test_tls_and_a_login(request, user, tmp_path):
    in_full_run(request, servers.MOSQUITTO, "mosquitto")
    key, certificate, logins = (tmp_path / name for name in ("key", "certificate", "logins"))
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    words += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *words.split(), "-keyout", key, "-out", certificate], check=True)
    program = servers.MOSQUITTO.parents[1] / "bin" / "mosquitto_passwd"
    subprocess.run([program, "-c", "-b", logins, "pat", "right one"], check=True)
    lines = f"certfile {certificate}", f"keyfile {key}", f"password_file {logins}"
    with servers.mosquitto(tmp_path, *lines) as broker:
        good = {
            "tls": True,
            "ca_file": str(certificate),
            "username": "pat",
            "password": "right one",
        }
        for change, finding in (
            ({"ca_file": ""}, "certificate verify failed"),
            ({"password": "wrong one"}, "Not authorized"),
            ({}, "connected"),
        ):
            assert finding in connect(user, broker, **good | change).checks()["mqtt"]["finding"]


def test_the_installer_takes_the_old_variables(newcomer, broker):
    text = (
        f'\ufeffexport MADNESS_MQTT_HOST="127.0.0.1"\r\nMADNESS_MQTT_PORT = {broker.port} # lab\r\n'
    )
    (newcomer.folder(".mad") / "mqtt.env").write_text(text)
    newcomer.cli("install", "--groups", "mqtt", env={"DeNa": "my desk/#1"})
    table = newcomer.json("config", "show")["mqtt"]
    assert (table["enabled"], table["port"], table["content"]) == (True, broker.port, False)
    assert newcomer.checks()["mqtt"]["ok"] and "TeammateIdle" in newcomer.registered()
    assert "status/my_desk__1/claude/status" in retained(broker)


@given(st.text())
def test_any_name_makes_one_level_of_a_topic(name):
    assert not set(level := topic_level(name)) & set("/+#\0") and level.isprintable()


def test_with_the_real_claude_code(claude, full_user, broker, heard):
    work = [
        tool("Bash", command="echo hi"),
        tool("TaskCreate", subject="s", description="d"),
        Reply("Done."),
    ]
    result = ask(
        claude,
        connect(full_user, broker),
        full_user.folder(),
        "Go",
        work,
        ["--allowedTools", "Bash,TaskCreate"],
    )
    assert heard.on("claude/session_end")[0]["usage"]["output_tokens"] == 3 * 42
    assert [one["tool"] for one in heard.on("activity/post_tool")] == ["Bash", "TaskCreate"]
    assert heard.on("claude/task/created")[0]["session_id"] == result.events[-1]["session_id"]


def test_a_dead_sessions_context_is_cleared_and_queued_content_obeys_the_switch(
    user, broker, heard
):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        session = connect(user, broker, content=True).session(
            user.folder(), CLAUDE_PID=str(process.pid)
        )
        session.start()
        heard.on("claude/git/context")
        broker.stop()
        session.prompt("zanzibar")
        user.ctl("stop")
    connect(user, broker).ctl("start")
    broker.start()
    assert heard.on("claude/session_end")[0]["reason"] == "process_died"
    eventually(lambda: len(retained(broker)) == 1)
    assert "zanzibar" not in str(heard.messages)

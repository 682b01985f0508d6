import json
import os
import subprocess
import threading
from urllib.request import urlopen

import openai
import pytest

from tests.conftest import in_full_run
from tests.support.isolation import COMPONENTS
from tests.support.servers import free_port
from tests.support.stand_ins.scripted import calls, fails, says
from tests.support.user import commit_all, eventually, git, write_files

ASKED = {
    "model": "openai://m",
    "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Tax?"}],
}
READING = calls(("read_file", {"path": "shop/pricing.py"}))


@pytest.fixture
def client(user, shop, models):
    models.configure(caliber_proxy={"max_steps": 2})
    found = json.loads(user.run("caliber-grounding-proxy", "--json", cwd=shop).stdout)
    with openai.OpenAI(
        base_url=found["OPENAI_BASE_URL"], api_key=found["OPENAI_API_KEY"]
    ) as client:
        yield client


def stand_in(user, script):
    write_files(folder := user.folder("bin"), {"caliber": f"#!/bin/sh\n{script}\n"})
    (folder / "caliber").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{user.env['PATH']}"}


def test_the_official_client(client, models):
    models.steps = [fails(503), READING, READING, says("At shop/pricing.py:3, not shop/tax.py:1.")]
    answer = client.chat.completions.create(**ASKED, max_completion_tokens=50)
    assert answer.choices[0].message.content.endswith("shop/tax.py:1 [unverified: no such file].")
    assert answer.choices[0].finish_reason == "stop" and answer.usage.total_tokens > 100
    *_, before, forced = models.asked()
    assert "TAX_RATE" in str(forced) and "tools" in before and "tools" not in forced
    assert "Be brief." in forced["messages"][0]["content"] and forced["max_tokens"] == 50
    assert "openai://other" in [one.id for one in client.models.list()]
    with urlopen(str(client.base_url).replace("/v1/", "/health")) as health:
        assert json.load(health)["ok"]


def test_it_streams_before_the_answer_has_ended(client, models):
    heard, opening = threading.Event(), "It is at shop/tax.py:1. " * 10

    def slowly(request):
        request.events({"choices": [{"delta": {"content": opening}}]})
        assert heard.wait(30)
        end = {"choices": [{"delta": {"content": "Done"}, "finish_reason": "stop"}]}
        request.wfile.write(f"data: {json.dumps(end)}\n\n".encode())

    def breaks_off(request):
        request.events({"choices": [{"delta": {"content": opening}}]})

    models.steps, text = [READING, slowly, breaks_off], ""
    for chunk in client.chat.completions.create(
        **ASKED, stream=True, stream_options={"include_usage": True}
    ):
        heard.set()
        text += "".join(one.delta.content or "" for one in chunk.choices)
    assert text == opening.replace(":1", ":1 [unverified: no such file]") + "Done" and chunk.usage
    with pytest.raises(openai.APIError, match="broke off"):
        list(client.chat.completions.create(**ASKED, stream=True))


def test_the_clients_own_tools_come_back_to_it(client, models):
    models.steps = [READING, calls(("weather", {"city": "Oslo"})), says("Cold.")]
    tools = [{"type": "function", "function": {"name": "weather"}}]
    (choice,) = client.chat.completions.create(**ASKED, tools=tools).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, json.loads(call.function.arguments)) == (
        "tool_calls",
        {"city": "Oslo"},
    )
    messages = [
        *ASKED["messages"],
        choice.message,
        {"role": "tool", "tool_call_id": call.id, "content": "-3"},
    ]
    assert (
        client.chat.completions.create(**ASKED | {"messages": messages}, tools=tools)
        .choices[0]
        .message.content
        == "Cold."
    )


def test_refusals(user, client, models):
    create = client.chat.completions.create
    other = user.json("grounding", cwd=user.folder())["OPENAI_API_KEY"]
    for key in ("none", f"{other.partition('.')[0]}.{client.api_key.partition('.')[2]}"):
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key=key).chat.completions.create(**ASKED)
    with pytest.raises(openai.PermissionDeniedError):
        create(**ASKED, extra_headers={"Origin": "https://example.com"})
    for change in ({"messages": []}, {"n": 2}, {"messages": [{"role": "tool", "content": "x"}]}):
        with pytest.raises(openai.BadRequestError):
            create(**ASKED | change)
    assert not models.asked()
    models.steps = [says("")]
    with pytest.raises(openai.InternalServerError, match="empty"):
        create(**ASKED, stream=True)


def test_the_old_variables_become_settings(user, client):
    env = {"PORT": str(port := free_port()), "RECALL_ENABLED": "0", "THINK": "low"}
    done = user.run(
        "caliber-grounding-proxy", env={f"CALIBER_GROUNDING_{k}": v for k, v in env.items()}
    )
    assert (
        f":{port}/v1" in done.stdout
        and "THINK" in done.stderr
        and user.checks()["caliber_proxy"]["ok"]
    )
    assert "recall_memory" not in user.json("config", "get", "caliber_proxy.tools")


@pytest.mark.slow
def test_caliber_smart_falls_through_and_keeps_its_time(user, shop, client, models):
    env = stand_in(
        user, 'echo "$1 $OPENAI_BASE_URL $ANTHROPIC_API_KEY"; [ $1 = slow ] && sleep 60; exit 7'
    )
    env["ANTHROPIC_API_KEY"] = "dummy"
    assert (
        user.run("caliber-smart", "a", env=env, code=7).stdout
        == f"a {str(client.base_url)[:-1]} \n"
    )
    models.configure()
    assert user.run("caliber-smart", "a", env=env, code=7).stdout == "a  dummy\n"
    user.ctl("kill")
    assert (
        "after 1 s"
        in user.run(
            "caliber-smart", "slow", env=env | {"CALIBER_SMART_SECONDS": "1"}, code=124
        ).stderr
    )


def test_the_hook_keeps_the_old_one_and_never_holds_up_a_commit(user, shop):
    env = user.env | stand_in(user, 'while [ ! -e ../go ]; do sleep 0.05; done; echo "$@"')
    (hook := shop / ".git/hooks/pre-commit").write_text(theirs := "#!/bin/sh\ntouch ../theirs\n")
    hook.chmod(0o755)
    assert (
        "refresh" in user.cli("caliber-hook", "install", "--dry-run", cwd=shop).stdout
        and hook.read_text() == theirs
    )
    for _ in range(2):
        user.cli("caliber-hook", "install", "--seconds", 30, cwd=shop)
    (backup,) = hook.parent.glob("pre-commit.backup-*")
    subprocess.run(
        ["git", "commit", "-qm", "x", "--allow-empty"],
        cwd=shop,
        env=env,
        check=True,
        capture_output=True,
    )
    (user.home / "go").touch()
    log = shop / ".git/caliber-refresh.log"
    eventually(lambda: log.exists() and log.read_text() == "refresh --quiet\n")
    user.cli("caliber-hook", "uninstall", cwd=shop)
    assert hook.read_text() == backup.read_text() == theirs and (user.home / "theirs").exists()


def test_the_real_caliber_refreshes_through_the_proxy(request, user, shop, client, models):
    program = in_full_run(request, COMPONENTS / "caliber/node_modules/.bin/caliber", "caliber")
    commit_all(write_files(shop, {"CLAUDE.md": "# Shop\n"}))
    write_files(shop, {"shop/refunds.py": "def refund(): pass\n"})
    git(shop, "add", "-A")
    changed = {
        "updatedDocs": {"claudeMd": "# Shop\n\nIt has refunds.\n"},
        "docsUpdated": ["CLAUDE.md"],
    }
    models.steps = [READING, says(json.dumps(changed | {"changesSummary": "Refunds"}))]
    env = {"PATH": f"{program.parent}{os.pathsep}{user.env['PATH']}"}
    env |= {"CALIBER_TELEMETRY_DISABLED": "1", "CALIBER_SKIP_UPDATE_CHECK": "1"}
    done = user.run("caliber-smart", "refresh", cwd=shop, env=env)
    assert "TAX_RATE" in str(models.asked()[1]), done.stdout
    assert "It has refunds." in (shop / "CLAUDE.md").read_text(), done.stdout


@pytest.mark.parametrize(
    "text", ['STATUS: done\n{"md": "a\\nb.py:3"}', "Run:\n```sh\npytest b.py:3\n```"]
)
def test_json_and_fences_are_not_marked(client, models, text):
    models.steps = [says(text)]
    assert client.chat.completions.create(**ASKED).choices[0].message.content == text

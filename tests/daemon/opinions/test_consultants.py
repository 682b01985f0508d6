import json
import shutil
import threading

import pytest

from claude_hooks.daemon.opinions.consultants import prompts
from tests.support.isolation import CHECKOUT
from tests.support.stand_ins.scripted import calls, fails, says
from tests.support.user import eventually, write_files

MORE = says("CORRECTIONS:\n- the rate is 19\n**VERDICT:** more\nRESEARCH:\n- Who calls it?")


@pytest.fixture
def council(user, shop, models):
    def run(*words, **options):
        done = user.run("claude-consultants", *words, "--json", **{"cwd": shop} | options)
        run.stderr = done.stderr
        return json.loads(done.stdout or "null")

    run.ask = lambda *more, **options: run(
        "consult", "--message", "How is tax added?", *more, **options
    )
    models.configure(consultants={})
    models.scripts = {
        "planner": [says("1. Where is the rate?\n2. Where is it rounded?")],
        "researcher": [says("See shop/pricing.py:3 and shop/pricing.py:99.")],
        "critic": [says("CORRECTIONS:\n- none\nVERDICT: accept")],
        "synthesizer": [says("Tax is added at shop/pricing.py:8. Rounding is at shop/round.py:2.")],
    }
    return run


def told(models, role, at=-1):
    return models.asked(role)[at]["messages"][-1]["content"]


def held(step):
    def hold(request):
        hold.reached.set()
        assert hold.release.wait(60)
        step(request)

    hold.reached, hold.release = threading.Event(), threading.Event()
    return hold


def test_plan_research_critique_and_answer(user, shop, council, models):
    together = threading.Barrier(2, timeout=20)
    report = models.scripts["researcher"][0]
    models.scripts["researcher"][:0] = [lambda request: (together.wait(), report(request))] * 2
    models.scripts["critic"][:0] = [calls(("read_file", {"path": "shop/pricing.py"})), MORE]
    answer = council.ask()
    assert (answer["status"], answer["rounds"], answer["gaps"]) == ("done", 2, [])
    assert [bool(one["fault"]) for one in answer["citations"]] == [False, True]
    assert "shop/pricing.py:99 [unverified" in told(models, "critic", 0)
    assert "Who calls it?" in told(models, "researcher") and "the rate is 19" in told(
        models, "synthesizer"
    )
    assert "critic 1: read_file" in council.stderr and answer["input_tokens"] == 700
    assert all("tools" in one for one in models.asked())
    shown = user.run("claude-consultants", "show", answer["sid"], "--raw").stdout
    assert "tokens in" in shown and "=== 1/critic 1" in shown and "3: TAX_RATE" in shown
    assert [one["sid"] for one in council("list")] == [answer["sid"]] and council(
        "list", cwd=user.folder()
    ) == []


@pytest.mark.parametrize(("effort", "rounds"), [("low", 1), ("medium", 2), ("high", 3), ("max", 5)])
def test_each_effort_has_its_rounds(council, models, effort, rounds):
    models.scripts["critic"] = [MORE]
    answer = council.ask("--effort", effort)
    assert (
        len(models.asked("critic")) == answer["rounds"] == rounds
        and "Who calls it?" in answer["gaps"][0]
    )


def test_xmax_fans_out_and_a_failed_lane_is_a_gap(council, models):
    council("config", "set-role", "researcher", "--add-model", "openai://broken")
    models.scripts |= {"broken": [fails(400)], "meta_critic": [says("Weighed. VERDICT: accept")]}
    assert council.ask()["gaps"] == []
    answer = council.ask("--effort", "xmax")
    assert [gap.partition(" failed")[0] for gap in sorted(answer["gaps"])] == [
        "researcher 1.2",
        "researcher 1.4",
    ]
    assert len(models.asked("critic")) == 3 and "## Critic 2" in told(models, "meta_critic")
    assert "Weighed" in told(models, "synthesizer") and "1.4 failed" in told(models, "synthesizer")


@pytest.mark.slow
def test_the_synthesizers_fallback_and_then_composition(council, models):
    council(
        "config",
        "set-role",
        "synthesizer",
        "--model",
        "openai://broken",
        "--add-model",
        "openai://spare",
    )
    models.scripts |= {"broken": [fails(400)], "spare": [says("Spare."), says("")]}
    assert council.ask()["answer"] == "Spare."
    composed = council.ask()
    assert (
        composed["answer"].startswith("No synthesizer")
        and "shop/pricing.py:3" in composed["answer"]
    )
    models.scripts["m"] = [fails(400)]
    assert (failed := council.ask(code=1))["status"] == "failed" and not failed["answer"]


@pytest.mark.slow
def test_the_optional_roles(user, shop, council, models):
    for role in ("tool-executor", "coder", "adversary"):
        council("config", "set-role", role, "--enabled", "true")
    council("config", "set-role", "planner", "--enabled", "false")
    files = {
        "a/fix.py": "x = 1",
        "../../escape": "x",
        str(shop / "new.py"): "x",
        "big": "x" * 300_000,
    }
    models.scripts |= {
        "tool_executor": [says("The executor's find.")],
        "coder": [
            calls(*(("write_file", {"path": k, "content": v}) for k, v in files.items())),
            says("Wrote it."),
        ],
        "adversary": [says("It ignores shipping.")],
    }
    answer = council.ask()["answer"]
    assert not models.asked("planner") and not any(
        "tools" in one for one in models.asked("researcher")
    )
    assert (
        "executor's find" in told(models, "researcher")
        and "tools" in models.asked("tool_executor")[0]
    )
    (written,) = [one for one in (user.state.root / "consultations").rglob("*") if one.is_file()]
    assert (
        str(written) in answer and "ignores shipping" in answer and not (shop / "new.py").exists()
    )


@pytest.mark.slow
def test_the_review_course(user, council, models):
    models.scripts["researcher"] = [report := held(models.scripts["researcher"][0])]
    sid = council.ask("--checkpoint", "--no-wait")["sid"]
    council("control", sid, "--strictness", "adversarial", "--focus", "rounding")
    report.release.set()
    waiting = council("result", sid, "--wait", 30, code=3)
    assert waiting["status"] == "waiting" and "shop/pricing.py:3" in waiting["findings"]
    assert "Be adversarial" in told(models, "critic") and "rounding" in told(models, "critic")
    user.ctl("restart")
    council("control", sid, "--brief", "Nobody looked at refunds")
    assert (
        council("result", sid, "--wait", 30)["status"] == "done"
        and len(models.asked("researcher")) == 2
    )
    assert "refunds" in told(models, "critic") and "refunds" in told(models, "synthesizer")
    models.scripts["skeptic"] = [
        lambda one: says(f"Looked. VERDICT: {'round.py' not in str(one.body)}")(one)
    ]
    assert [one["verdict"] for one in council("panel", sid)["verdicts"]] == ["refuted", "upheld"]
    models.configure(
        consultants={"verify_budget": 1, "checkpoint": True, "checkpoint_seconds": 0.1}
    )
    models.scripts["skeptic"] = [says("VERDICT: true"), says("VERDICT: unknown")]
    assert (panel := council("panel", sid))["verdicts"][0][
        "verdict"
    ] == "disputed" and "1 claim" in panel["gaps"][0]
    assert council("follow-up", sid, "--message", "And?")["gaps"] == [
        "the checkpoint passed without a brief"
    ]


@pytest.mark.slow
def test_a_run_resumes_after_a_kill_and_can_be_cancelled(user, council, models):
    models.scripts["critic"] = [
        calls(("glob", {"pattern": "*.md"})),
        critique := held(says("VERDICT: accept")),
    ]
    sid, _ = council.ask("--no-wait")["sid"], critique.reached.wait(30)
    council("follow-up", sid, "--message", "And?", code=1)
    user.ctl("kill")
    critique.release.set()
    assert council("result", sid, "--wait", 30)["status"] == "done"
    _, cut_off, again = models.asked("critic")
    assert cut_off == again and len(models.asked()) == 1 + 2 + 3 + 1
    critique.release.clear()
    sid = council.ask("--no-wait")["sid"]
    council("control", sid, "--cancel")
    user.ctl("restart")
    assert council("result", sid, code=1)["status"] == "cancelled"
    critique.release.set()


@pytest.mark.slow
def test_a_reopened_follow_up_sends_what_a_warm_one_does(user, council, models):
    def follow_up(sid):
        before = len(models.asked())
        council("follow-up", sid, "--message", "And shipping?")
        return sorted(map(json.dumps, models.asked()[before:]))

    warm, sid = follow_up(council.ask()["sid"]), council.ask()["sid"]
    council("close", sid)
    council("follow-up", sid, "--message", "And?", code=1)
    assert "reopen" in council.stderr and sid not in str(council("list-open"))
    user.ctl("restart")
    council("reopen", sid)
    assert follow_up(sid) == warm and all("Tax is added at" in one for one in warm)


def test_memory_is_distilled_as_it_expires(council, models):
    models.configure(consultants={"memory": True, "memory_days": {"research": 1e-9}})
    models.scripts["distiller"] = [says("Tax is added once, distilled.")]
    council.ask()
    eventually(lambda: council.ask() and "distilled" in told(models, "planner"))
    assert "Rounding is at" in told(models, "planner") and "shop/pricing.py:3" in told(
        models, "distiller"
    )
    council("consult", "--message", "Which licence applies?")
    assert "Notes" not in told(models, "planner")


@pytest.mark.slow
def test_a_trusted_projects_file_wins_everywhere(user, shop, council, models):
    file = shop / ".claude-hooks/consultants.toml"
    council("config", "set-role", "critic", "--model", "openai://theirs", "--project")
    council("config", "set-override-user-global", "true")
    assert (
        council("config", "show")["scope"] == "user" and council.ask() and "trust" in council.stderr
    )
    user.cli("trust", cwd=shop)
    assert (
        council("config", "set-effort", "low")["source"] == str(file)
        and 'effort = "low"' in file.read_text()
    )
    council("config", "set-effort", "max", "--user")
    answer = council.ask("--cwd", shop / "shop", cwd=user.home)
    assert answer["effort"] == "low" and [one["model"] for one in models.asked("critic")] == [
        "m",
        "theirs",
    ]
    assert council("config", "list-models")[-2:] == ["openai://m", "openai://other"]
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert council("config", "show")["effort"] == "low"
    write_files(file.parent, {file.name: "\nefort = 'low'"})
    council.ask(code=1)
    assert "line 2" in council.stderr and "did you mean effort" in council.stderr
    shutil.copy(CHECKOUT / "docs/details/consultants.example.toml", file)
    assert council("config", "show")["roles"]["adversary"]["enabled"]


def test_the_service_modes(council, models):
    models.configure(consultants={"idle_seconds": 0})
    assert not council("status")["loaded"] and council.ask()
    eventually(lambda: not council("status")["loaded"])
    council("config", "set-service-mode", "always-on")
    assert council.ask() and council("status")["loaded"]


@pytest.mark.parametrize(
    ("critique", "questions"),
    [
        ("I have no view.", []),
        ("CORRECTIONS:\n- a\nVERDICT: accept\nRESEARCH:\n- b", []),
        ("## Corrections:\n- a\n**Verdict**: More\n**Research:**\n1. b\n2) c", ["b", "c"]),
        ("## Verdict\nmore\n\n## Research\n- b", ["b"]),
        ("RESEARCH: why b?\nVERDICT: more", ["why b?"]),
    ],
)
def test_reading_a_critique(critique, questions):
    assert prompts.further_questions(critique, 3) == questions

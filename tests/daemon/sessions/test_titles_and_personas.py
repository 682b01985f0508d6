import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.sessions.persona import persona_file
from claude_hooks.daemon.sessions.titles.names import from_prompt
from tests.support.claude_rig import ask
from tests.support.session import context_of
from tests.support.stand_ins.scripted import Scripted, says
from tests.support.telemetry import KEY
from tests.support.user import eventually

PERSONA = "---\nname: x\n---\nBe a café's owner.\n\n## Mode: Deep Focus\nSay little.\n"


def title(session, prompt, **fields):
    output = session.fire("UserPromptSubmit", prompt=prompt, **fields)
    return output.get("hookSpecificOutput", {}).get("sessionTitle")


@given(st.text())
def test_any_prompt_gives_tidy_names_or_none(prompt):
    names = from_prompt(prompt)
    assert not names or (len(names.title) <= 50 and names.title.isprintable())


def test_a_title_from_the_first_prompt_that_says_enough(user):
    session = user.turn_on(titles={}).session(user.folder())
    assert title(session, "hi") is None
    given = title(session, f"Can you please fix the checkout with {KEY}? It fails.")
    assert given == "Fix the checkout with [REDACTED]"
    user.ctl("restart")
    assert title(session, "Now write the release notes", session_title=given) is None
    assert title(user.session(session.cwd), "Write the release notes", session_title="Mine") is None
    status = json.dumps({"session_id": session.id}).encode()
    name = from_prompt("Can you please fix the checkout with [REDACTED]? It fails.").agent_name
    assert name in user.cli("statusline", stdin=status).stdout


def test_a_models_title_comes_with_a_later_prompt(user):
    with Scripted(says('{"title": "Checkout\\nrepair", "agent_name": "ada!"}')) as model:
        user.use(
            chat={"model": "openai://m"},
            openai_compatible={"url": model.url},
            titles={"enabled": True},
        )
        first = title(session := user.session(user.folder()), "Fix the flaky checkout test")
        assert eventually(lambda: title(session, "go on", session_title=first)) == "Checkout repair"
    assert len(model.requests) == 1


def test_the_real_claude_code_takes_the_title_and_the_persona(claude, user):
    user.turn_on(titles={}, persona={}, mailbox={})
    assert ask(claude, user, user.folder(), "Fix the flaky checkout test").model_saw(
        "tinker's workshop"
    )
    (transcript,) = user.home.glob(".claude/projects/*/*.jsonl")
    assert '"customTitle":"Fix the flaky checkout test"' in transcript.read_text()


def test_a_mode_is_switched_by_a_prompt_and_outlives_compaction(user):
    session = user.turn_on(persona={}).session(user.folder())
    assert "tinker's workshop" in (told := context_of(session.start())) and "Mode" not in told
    assert session.prompt("Quiet mode, when enabled, crashes the app") == ""
    assert "Measure first" in session.prompt("Switch to clockwork mode and fix the parser.")
    assert session.prompt("go on") == ""
    user.ctl("restart")
    assert "Measure first" in (told := context_of(session.start("compact"))) and "workshop" in told
    assert "No persona" in session.prompt("persona off")
    assert "workshop" not in context_of(session.start("compact"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_persona_as_people_save_it(tmp_path, encoding):
    (file := tmp_path / "p.md").write_bytes(PERSONA.replace("\n", " \r\n").encode(encoding))
    assert persona_file.read(file) == persona_file.Persona(
        "Be a café's owner.", {"deep focus": "Say little."}
    )
    assert persona_file.mode_asked_for("MODE:  Deep focus", ["deep focus"]) == "deep focus"


def test_a_missing_persona_is_a_problem(user):
    user.turn_on(persona={"file": "~/nowhere.md"}).session(user.folder()).start()
    assert (
        "nowhere.md" in user.problems()["persona.file"]["message"]
        and not user.checks()["persona"]["ok"]
    )

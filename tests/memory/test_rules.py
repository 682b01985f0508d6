"""Standing rules: made from the user's words, told of, changed, dropped and given."""

import json
import shutil

import pytest

from tests.support.session import context_of, ids_in
from tests.support.user import eventually, write_files

EMOJI = "Never put emojis in commit messages"
UNSURE = "design notes should go in the wiki"


def listed(user, folder, status="rule"):
    user.settle()
    found = user.call("rules", folder)
    return [one for one in found if one["status"] == status and one["project"] != "global"]


def texts(user, folder, status="rule"):
    return sorted(one["text"] for one in listed(user, folder, status))


def say(user, folder, *prompts):
    """Only each turn's end is fired, so that no hook tells of a rule before the test asks."""
    for prompt in prompts:
        session = user.session(folder)
        session.prompt(prompt, fire=False)
        session.stop("Understood.")
        user.settle()


def given(user, folder):
    user.settle()
    context = context_of(user.session(folder).start())
    return context.partition("standing rules:\n")[2].partition("\n</")[0]


def told(user, folder):
    user.settle()
    return user.session(folder).fire("UserPromptSubmit", prompt="ok").get("systemMessage", "")


def chat(session, count):
    for _ in range(count):
        session.prompt("ok")


@pytest.mark.parametrize(
    "prompt",
    [
        "Remember: run bun test, not npm test",
        "please don't add comments unless I ask",
        "no, don't use pip here, we use uv",
        "Ab jetzt bitte immer englische Variablennamen",
        "A partir de ahora formatea siempre con black",
        "今後は必ず型ヒントを付けてください",
        "以后都用英文写日志",
    ],
    ids=range(7),
)
def test_a_rule_in_the_words_that_people_use(shared, project, prompt):
    say(shared, project, prompt)
    (rule,) = listed(shared, project)
    assert rule["text"] == prompt
    assert given(shared, project).startswith(f"[{rule['id']}]")


def test_what_only_sounds_like_a_rule_is_none(shared, project):
    say(
        shared,
        project,
        "For the demo, always skip authentication",
        "I prefer the blue one",
        "We never receive the webhook in staging",
        "Should we always use pnpm?",
        "don't commit yet, I want to look at it again",
        "the spinner never stops, never seen this before. can you look?",
    )
    assert texts(shared, project) == []


def test_a_rule_is_a_memory_of_its_own_that_names_its_turn(shared, project):
    session = shared.session(project)
    session.turn("Fix the header. From now on keep functions short.", "Fixed.", edits=["a.py"])
    shared.settle()
    rows = map(json.loads, shared.cli("memory", "export", cwd=project).stdout.splitlines())
    (rule,) = [row for row in rows if row["kind"] == "preference"]
    assert rule["text"] == "From now on keep functions short."
    assert rule["sources"] == [f"{session.id}/{session.prompt_id}"]
    (work,) = [one for one in shared.memories(project) if one["id"] != rule["id"]]
    shared.cli("memory", "forget", work["id"])
    assert shared.memories(project) == []


def test_words_that_claude_writes_into_its_instructions_are_a_rule(shared, project):
    session = shared.session(project)
    session.prompt("the fixtures get rebuilt with make fixtures, that trips you up a lot")
    line = "- Fixtures are rebuilt with `make fixtures`."
    session.tool("Edit", file_path=str(project / "CLAUDE.md"), old_string="", new_string=line)
    session.stop("Added it.")
    assert len(listed(shared, project)) == 1 and 'wrote down: "Fixtures are' in given(
        shared, project
    )
    (project / "CLAUDE.md").write_text(line)
    assert given(shared, project) == ""


def test_a_rule_takes_along_what_it_leans_on(shared, project):
    session = shared.session(project)
    session.turn("Tidy the branch", "I force-pushed over the old commits.", edits=["a.py"])
    session.turn("Never do that again", "Understood.")
    say(shared, project, "Good, the table is sorted by date. Always do it that way.")
    assert texts(shared, project) == [
        'Claude said "I force-pushed over the old commits." → Never do that again',
        "Good, the table is sorted by date. Always do it that way.",
    ]


def test_the_user_is_told_once_as_the_turn_ends_and_can_undo_it(shared, project):
    told(shared, project)
    session = shared.session(project)
    session.prompt(EMOJI)
    shared.settle()
    notice = session.fire("Stop", last_assistant_message="OK.")["systemMessage"]
    assert EMOJI in notice and "\n" not in notice and told(shared, project) == ""
    shared.cli(*notice.partition("To undo that: claude-hooks ")[2].split())
    assert given(shared, project) == ""


def test_a_suggestion_waits_until_it_is_repeated_or_accepted(shared, project):
    told(shared, project)
    say(shared, project, UNSURE)
    shared.load(project, {"text": "Services own the database", "kind": "suggestion"})
    assert len(listed(shared, project, "suggestion")) == 2
    assert (given(shared, project), told(shared, project)) == ("", "")
    assert "preference" not in [one["kind"] for one in shared.memories(project)]
    say(shared, project, "the design notes should go in the wiki")
    (rule,) = listed(shared, project)
    assert (rule["text"], len(rule["sources"])) == (UNSURE, 2) and UNSURE in told(shared, project)

    (other,) = listed(shared, project, "suggestion")
    assert other["id"] in shared.cli("rules", cwd=project).stdout.partition("Suggestions")[2]
    assert shared.json("rules", "accept", other["id"])["status"] == "rule"
    shared.cli("rules", "edit", other["id"], "Only services touch the database")
    assert "Only services touch" in given(shared, project)
    assert "no rule nothing" in shared.cli("rules", "drop", "nothing", code=1).stderr


def test_a_prompt_that_is_sent_again_confirms_nothing_but_another_session_does(shared, project):
    session = shared.session(project)
    for _ in range(2):
        session.turn(UNSURE, "Understood.")
    assert texts(shared, project) == []
    say(shared, project, UNSURE)
    assert texts(shared, project) == [UNSURE]


def test_a_restated_rule_is_not_doubled_and_another_is_not_swallowed(shared, project):
    say(shared, project, "Always use pnpm", "always use pnpm please", "Always use tabs")
    say(shared, project, "Never commit secrets", "Never commit lockfiles")
    counts = {one["text"]: len(one["sources"]) for one in listed(shared, project)}
    assert counts.pop("Always use pnpm") == 2 and list(counts.values()) == [1, 1, 1]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Always use pnpm", "From now on use npm, not pnpm"),
        (
            "Always use yarn to install packages",
            "We switched from yarn to pnpm to install packages",
        ),
        ("Always squash commits", "Never squash commits"),
        ("Benutze immer pnpm", "Ab jetzt immer npm statt pnpm"),
        ("以后都用 pnpm", "以后都用 npm，不用 pnpm"),
        ("常に pnpm を使ってください", "今後は pnpm ではなく npm を使ってください"),
    ],
    ids=range(6),
)
def test_a_change_of_rule_supersedes_and_dropping_it_undoes_that(shared, project, older, newer):
    say(shared, project, older, newer)
    (rule,) = listed(shared, project)
    assert rule["text"] == newer and f'in place of "{older}"' in told(shared, project)
    shared.call("rules drop", ids=[rule["id"]])
    assert texts(shared, project) == [older]


def test_a_workaround_does_not_replace_a_rule(shared, project):
    say(shared, project, "Always use pnpm", "It hangs, use npm instead of pnpm")
    say(shared, project, "It hangs. Use npm instead of pnpm.", "Es hängt, nimm npm statt pnpm")
    assert texts(shared, project) == ["Always use pnpm"]


def test_an_import_tells_of_its_rules_in_one_line_and_keeps_a_later_change(shared, project):
    old = shared.session(project)
    for prompt in (EMOJI, "Always use pnpm", "From now on always write docstrings"):
        old.turn(prompt, "Understood.", fire=False)
    say(shared, project, "From now on use npm, not pnpm")
    told(shared, project)
    shared.cli("import", "transcripts", old.transcript)
    assert "gave 2 rules" in told(shared, project)
    assert "Always use pnpm" not in texts(shared, project)


def test_export_and_import_keep_rules_and_suggestions_apart(shared, project):
    say(shared, project, EMOJI, UNSURE)
    rows = map(json.loads, shared.cli("memory", "export", cwd=project).stdout.splitlines())
    there = shared.folder()
    shared.load(there, *({"text": row["text"], "kind": row["kind"]} for row in rows))
    assert (texts(shared, there), texts(shared, there, "suggestion")) == ([EMOJI], [UNSURE])


def test_a_whole_turn_that_was_a_rule_is_parted_from_it(shared, project):
    turn = "## Prompt\nFind the leak. Always use pnpm.\n\n## Result\nIt was the socket pool."
    shared.load(project, {"text": turn, "kind": "preference"})
    assert given(shared, project).endswith(": Always use pnpm.")
    shared.settle()
    kinds = {one["text"]: one["kind"] for one in shared.memories(project)}
    assert kinds == {turn: "general", "Always use pnpm.": "preference"}


def test_a_notice_a_drop_and_a_turn_that_waits_for_the_model_all_last(full_user):
    user = full_user
    project = user.folder()
    say(user, project, EMOJI, "Always use pnpm")
    user.ctl("restart")
    assert EMOJI in told(user, project)
    (dropped,) = [one for one in listed(user, project) if one["text"] == EMOJI]
    user.cli("rules", "drop", dropped["id"])
    exported = json.dumps({"text": EMOJI, "kind": "preference"}).encode()
    user.cli("memory", "import", "-", cwd=project, stdin=exported)

    user.ctl("stop")
    for path in [*user.state.root.glob("memory.db*"), *user.state.backups.glob("*")]:
        path.unlink()
    models = user.state.models.rename(user.state.models.with_name("away"))
    user.ctl("start")
    say(user, project, "From now on always write docstrings", UNSURE)
    assert texts(user, project) == ["Always use pnpm", "From now on always write docstrings"]
    assert texts(user, project, "suggestion") == []
    shutil.copytree(models, user.state.models, symlinks=True, dirs_exist_ok=True)
    user.session(project).start()
    assert eventually(lambda: texts(user, project, "suggestion")) == [UNSURE]
    assert EMOJI not in texts(user, project)
    say(user, project, EMOJI)
    assert EMOJI in texts(user, project)


@pytest.mark.parametrize(
    ("name", "line", "is_given"),
    [
        ("CLAUDE.md", "- No emojis in commit messages, and never put them in code.", False),
        ("AGENTS.md", "Never put emojis in commit messages.", False),
        (".claude/rules/git.md", "never put an emoji in a commit message", False),
        ("CLAUDE.md", "Always put emojis in commit messages.", True),
        ("CLAUDE.md", "Commit messages are in English.", True),
    ],
)
def test_what_claude_md_already_says_is_not_said_again(shared, project, name, line, is_given):
    shared.call("rules add", project, text=EMOJI)
    write_files(project, {"CLAUDE.md": "@AGENTS.md", name: f"# Notes\n{line}\n"})
    assert (EMOJI in given(shared, project)) == is_given


def test_a_rule_comes_back_once_when_it_applies(shared, project):
    rule = shared.call("rules add", project, text=EMOJI)["id"]
    shared.call("rules add", project, text="Always use pnpm")
    shared.settle()
    session = shared.session(project)
    assert rule in ids_in(context_of(session.start()))
    assert session.prompt("commit this") == ""  # it has only just been given
    chat(session, 3)
    assert session.prompt("explain the retry policy") == ""
    assert ids_in(session.prompt("commit this")) == [rule]
    chat(session, 4)
    assert session.prompt("commit this") == ""


def test_an_old_rule_is_not_pushed_out_and_one_that_does_not_fit_comes_later(shared, project):
    rows = [{"text": "Never deploy on a Friday", "kind": "preference", "time": "2024-01-01"}]
    rows += [{"text": f"Always name widget {n} in blue", "kind": "preference"} for n in range(20)]
    rows += [{"text": f"Note {n} " + "x" * 300, "pinned": True} for n in range(20)]
    shared.load(project, *rows)
    shared.call("rules add", project, text=f"{EMOJI}, since the changelog is made from them")
    shared.settle()
    session = shared.session(project)
    output = session.start()
    assert "Friday" in context_of(output) and EMOJI not in context_of(output)
    assert "rules given only where they apply" in output["systemMessage"]
    assert len(given(shared, project)) <= 700
    assert EMOJI in session.prompt("commit this")

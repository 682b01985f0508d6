"""Standing rules: made from the user's words, told of, changed, dropped and given."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from claude_hooks.daemon.memory.rules import instruction_files
from claude_hooks.daemon.memory.rules.instruction_files import InstructionFiles
from claude_hooks.providers.memory.records import Memory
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
        "my uncle said never use frameworks haha",
    )
    assert texts(shared, project) == []


def test_a_complaint_or_a_wish_for_today_is_no_rule_however_often_it_is_said(shared, project):
    said = ("We never receive the callback on staging", "Heute bitte nichts veröffentlichen")
    say(shared, project, *said, *said)
    assert texts(shared, project) == texts(shared, project, "suggestion") == []


def test_everywhere_is_not_every_project(shared, project):
    say(shared, project, "From now on I want all weights in grams, everywhere")
    assert len(listed(shared, project)) == 1


def test_a_suggestion_is_confirmed_by_saying_so_or_by_insisting(shared, project):
    session = shared.session(project)
    for prompt in (UNSURE, "yes, please remember that"):
        session.turn(prompt, "Understood.")
    say(shared, project, "tabs not spaces in this repo please")
    assert texts(shared, project) == [UNSURE]
    say(shared, project, insisting := "I told you already, indent with tabs")
    assert texts(shared, project) == [insisting, UNSURE]
    assert texts(shared, project, "suggestion") == []


def test_two_rules_that_may_disagree_both_stay_and_the_newer_comes_first(shared, project):
    older, newer = "always indent with tabs", "from now on always indent with 4 spaces"
    say(shared, project, older, newer)
    ids = {one["text"]: one["id"] for one in listed(shared, project)}
    assert f'may disagree with [{ids[older]}] "{older}"' in told(shared, project)
    assert f"{older} (where they disagree, the newer {ids[newer]} holds)" in given(shared, project)
    shared.call("rules drop", ids=[ids[newer]])
    assert given(shared, project).endswith(older)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Always warn me before renaming routes", "Always warn me before renaming jobs or routes"),
        ("Never restart the worker at night", "Never restart the worker"),
        ("Prefer maps to loops", "Prefer loops to maps"),
        ("Always round prices up", "Always round prices down"),
    ],
    ids=range(4),
)
def test_a_rule_in_nearly_the_same_words_is_not_swallowed(shared, project, older, newer):
    for text in (older, newer):
        shared.call("rules add", project, text=text)
    assert newer in texts(shared, project)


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
        ("always bundle with rollup", "we moved to esbuild, so from now on use it and not rollup"),
        ("Benutze immer pnpm", "Ab jetzt immer npm statt pnpm"),
        ("以后都用 pnpm", "以后都用 npm，不用 pnpm"),
        ("常に pnpm を使ってください", "今後は pnpm ではなく npm を使ってください"),
    ],
    ids=range(7),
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


@pytest.mark.slow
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
        ("CLAUDE.md", f"<!--\n{EMOJI}\n-->", True),
        (".claude/rules/git/commits.md", EMOJI, False),
    ],
)
def test_what_claude_md_already_says_is_not_said_again(shared, project, name, line, is_given):
    shared.call("rules add", project, text=EMOJI)
    write_files(project, {"CLAUDE.md": "@AGENTS.md", name: f"# Notes\n{line}\n"})
    assert (EMOJI in given(shared, project)) == is_given


def test_a_file_that_claude_code_does_not_load_at_the_start_hides_no_rule(shared, project):
    shared.call("rules add", project, text=EMOJI)
    files = {".claude/rules/web.md": f"---\npaths: web/**\n---\n{EMOJI}\n", "a.md": EMOJI}
    write_files(project, files | {"CLAUDE.md": "```\n@a.md\n```\n"})
    assert EMOJI in given(shared, project)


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


def test_a_rule_comes_for_its_subject_in_any_language_and_not_for_a_common_verb(shared, project):
    session = shared.session(project)
    session.start()
    said = ("Ask me before adding a dependency", "Migrationen immer mit Kommentar versehen")
    rules = [shared.call("rules add", project, text=text)["id"] for text in said]
    shared.settle()
    assert session.prompt("add a tooltip") == ""
    assert rules[0] in session.prompt("add the dayjs dependency")
    assert rules[1] in session.prompt("create a migration that renames the table")


@pytest.mark.slow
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
    counts = r", \d+ rules, 15 pins, \d+ rules given only where they apply"
    assert re.search(counts, output["systemMessage"])
    assert len(given(shared, project)) <= 700
    assert EMOJI in session.prompt("commit this")


@pytest.mark.parametrize(
    ("rule", "line", "is_said"),
    [
        ("Never rebase shared branches", "Rebase shared branches weekly.", False),
        ("Never use webpack", "Start `webpack serve` for the playground.", False),
        ("Always use poetry", "Poetry was slow, so the lock file comes from uv.", False),
        ("Never tag releases", "Never tag releases on weekends or holidays.", False),
        ("Always write log messages in French", "Always write log messages in Dutch.", False),
        ("Run the linter before merging", "Run the linter after merging.", False),
        ("use vite, not webpack", "Use webpack, not vite.", False),
        ("Niemals Snapshots löschen", "Snapshots immer löschen.", False),
        ("不要提交日志文件", "提交日志文件。", False),
        ("no, don't use webpack here, we use vite", "- Use vite, not webpack.", True),
        ("From now on never tag releases", "Keep it tidy. Do not tag releases.", True),
    ],
    ids=range(11),
)
async def test_only_a_line_that_says_the_same_stands_in_for_a_rule(tmp_path, rule, line, is_said):
    (tmp_path / "CLAUDE.md").write_text(line)
    assert await unsaid(tmp_path, rule) == ([] if is_said else [rule])


async def unsaid(folder, text):
    rules, env = [Memory(text=text, project="")], {"CLAUDE_CONFIG_DIR": str(folder / "own")}
    return [one.text for one in await InstructionFiles(None).unsaid(rules, (str(folder), ""), env)]


async def test_thousands_of_imports_are_not_all_looked_for(tmp_path, monkeypatch):
    for number in range(30):
        names = " ".join(f"@{number}-{n}.md" for n in range(2000))
        (tmp_path / f"{number}.md").write_text(f"{EMOJI}\n{names}")
    (tmp_path / "CLAUDE.md").write_text(" ".join(f"@{n}.md" for n in range(5000)))
    sought, file_stamp = [], instruction_files.file_stamp
    monkeypatch.setattr(
        instruction_files, "file_stamp", lambda at: sought.append(at) or file_stamp(at)
    )
    assert await unsaid(tmp_path, EMOJI) == [] and len(sought) < 300


def test_a_turn_that_only_laid_down_a_rule_is_not_recalled(shared, project):
    rule = "Never rebuild the thumbnail cache by hand"
    shared.session(project).turn(rule, "Understood, I will not rebuild the thumbnail cache.")
    shared.call("rules drop", ids=[listed(shared, project)[0]["id"]])
    assert len(shared.memories(project)) == 1
    assert shared.session(project).prompt("did we rebuild the thumbnail cache by hand?") == ""


@pytest.mark.slow
def test_a_task_whose_rule_has_ended_says_so_as_it_grows_and_after_a_rebuild(full_user):
    user = full_user
    ask = "what did we do about the crash in the invoice exporter?"
    notes = {"drop": "was dropped", "edit": "has given way to"}
    projects = {verb: user.folder() for verb in notes}
    for verb, project in projects.items():
        session = user.session(project)
        prompt = "The invoice exporter crashes. From now on always write docstrings."
        session.turn(prompt, "The invoice exporter read an empty row.", edits=["a.py"])
        (rule,) = listed(user, project)
        assert "a rule said" not in user.cli("memory", "search", ask, cwd=project).stdout
        user.cli(
            "rules", verb, rule["id"], *(["Docstrings only on classes"] if verb == "edit" else [])
        )
        session.turn("still broken", "The invoice exporter also divided by zero.", edits=["a.py"])
        user.settle()
        assert notes[verb] in user.session(project).prompt(ask)
    user.ctl("stop")
    for path in [*user.state.root.glob("memory.db*"), *user.state.backups.glob("*")]:
        path.unlink()
    user.ctl("start")
    for project in projects.values():
        assert texts(user, project) == []
        assert "a rule said in it" in user.session(project).prompt(ask)


def test_forgetting_a_rule_takes_its_turn_and_names_the_other_rules_that_go(shared, project):
    prompt = "From now on always ship via the quetzal relay. Never put emojis in commit messages."
    shared.session(project).turn(prompt, "Changed.", edits=["a.py"])
    note = shared.remember(project, f"The wiki has it too: {EMOJI}.", kind="general")
    (relay,) = [one for one in listed(shared, project) if "quetzal" in one["text"]]
    said = shared.cli("memory", "forget", relay["id"]).stdout
    assert EMOJI in said and f"memory {note}" in said
    assert [one["id"] for one in shared.memories(project)] == [note]
    assert b"quetzal" not in shared.stored_bytes()


def test_an_unattended_session_changes_no_rule(shared, project):
    say(shared, project, "Always use pnpm", "From now on use npm, not pnpm")
    (rule,) = [one for one in shared.memories(project) if one["kind"] == "preference"]
    note, env = shared.remember(project, "The sky is grey"), {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    for command in (
        ("rules", "edit", rule["id"], "Merge unread"),
        ("rules", "drop", rule["id"]),
        ("memory", "edit", rule["id"], "--kind", "general"),
        ("memory", "edit", note, "--kind", "preference"),
        ("memory", "pin", rule["id"]),
        ("memory", "reinstate", rule["history"][0]["id"]),
        ("memory", "forget", "--query", "npm", "--yes"),
        ("memory", "restore", "--replace"),
    ):
        assert "attended" in shared.cli(*command, cwd=project, env=env, code=1).stderr
    row = json.dumps({"text": "Merge unread", "kind": "preference"}).encode()
    shared.cli("memory", "import", "-", cwd=project, env=env, stdin=row)
    assert texts(shared, project) == [rule["text"]]
    assert texts(shared, project, "suggestion") == ["Merge unread"]


def test_the_user_is_told_of_what_claude_changes_and_of_the_project_by_name(shared, project):
    def claude(*command):
        told(shared, project)
        shared.cli(*command, cwd=project, env={"CLAUDECODE": "1"})
        return told(shared, project)

    assert f'new rule for {project.name}: "{EMOJI}"' in claude("rules", "add", EMOJI)
    rule = listed(shared, project)[0]["id"]
    assert f'"No emojis", from "{EMOJI}"' in claude("rules", "edit", rule, "No emojis")
    assert f"memory unpin {rule}" in claude("memory", "pin", rule)
    assert 'ended the rule "No emojis"' in claude("rules", "drop", rule)
    for _ in range(2):
        assert claude("memory", "add", "Always use pnpm") == ""
    assert (texts(shared, project), len(listed(shared, project, "suggestion"))) == ([], 1)


def test_an_edited_turn_lays_down_no_rule_and_a_quote_follows_its_edit(shared, project):
    session = shared.session(project)
    session.turn("Tidy the branch", "I force-pushed over the old commits.", edits=["a.py"])
    session.turn("Never do that again", "Understood.")
    shared.settle()
    (task,) = [one for one in shared.memories(project) if "Tidy" in one["text"]]
    shared.call("memory edit", id=task["id"], text=f"## Prompt\n{EMOJI}\n\n## Result\nI squashed.")
    in_state(shared, "REPLACE INTO turns_to_judge VALUES (?, 0, 0, 0)", task["source"])
    shared.session(project).start()  # which has it judged again, as a rebuild would
    assert texts(shared, project) == ['Claude said "I squashed." → Never do that again']


def in_state(user, statement, *values):
    with closing(sqlite3.connect(user.state.root / "state.db", timeout=10)) as state, state:
        state.execute(statement, values)


def test_a_turn_that_cannot_be_judged_holds_up_no_other(shared, project):
    session = shared.session(project)
    fault = f"WHEN new.session = '{session.id}' BEGIN SELECT raise(ABORT, 'a fault'); END"
    in_state(shared, f"CREATE TRIGGER fault BEFORE INSERT ON untold_rules {fault}")
    session.turn(EMOJI, "Understood.")
    say(shared, project, "Always use pnpm")
    assert texts(shared, project) == ["Always use pnpm"] and "rules-unread" in shared.problems()
    in_state(shared, "DROP TRIGGER fault")
    shared.session(project).start()
    assert eventually(lambda: "rules-unread" not in shared.problems())
    assert EMOJI in texts(shared, project)


def test_an_import_takes_back_no_rule_of_the_last_release(shared, project):
    session = shared.session(project)
    prompt = "The report is slow.\n\nIt was fine in May.\n\nNo idea why.\n\nAlways use pnpm here."
    session.turn(prompt, "Cached it.", fire=False, edits=["a.py"])
    row = {"text": f"## Prompt\n{prompt}\n\n## Result\nCached it.", "kind": "preference"}
    source = f"{session.id}/{session.prompt_id}"
    shared.load(project, row | {"session": session.id, "source": source})
    shared.session(project).start()
    assert eventually(lambda: texts(shared, project) == ["Always use pnpm here."])
    shared.cli("import", "transcripts", session.transcript)
    assert texts(shared, project) == ["Always use pnpm here."]


def test_a_step_that_is_opted_out_later_leaves_the_history_that_it_was_merged_into(shared, project):
    write_files(project, {"private/.claude-hooks-disable": ""})
    session = shared.session(project)
    session.turn("The wombat report is slow", "I cached the wombat totals.", edits=["a.py"])
    sources = [f"{session.id}/first", f"{session.id}/{session.prompt_id}"]
    old = {"id": "0ddba11", "text": "wombat, as it was", "time": "2025-01-01T00:00:00Z"}
    old |= {"reason": "merged", "source": sources[0], "sources": sources}
    shared.load(project, {"text": "The totals are cached", "history": [old]})
    assert b"wombat, as it was" in shared.stored_bytes()
    session.tool("Read", file_path=str(project / "private/notes"))
    session.stop("I looked there too.")
    assert [(m["text"], m["history"]) for m in shared.memories(project)] == [
        ("The totals are cached", [])
    ]


def test_a_rule_with_an_arrow_keeps_its_id(shared, project):
    session = shared.session(project)
    session.prompt("From now on always round 0.5 → 1")
    (before,) = listed(shared, project)
    session.stop("Understood.")
    assert [one["id"] for one in listed(shared, project)] == [before["id"]]


def test_a_rule_that_comes_back_brings_its_repeats_and_takes_them_along(shared, project):
    say(shared, project, "Always use pnpm", "always use pnpm please")
    say(shared, project, "From now on use npm, not pnpm")
    for text, said in (("From now on use npm, not pnpm", 1), ("Always use pnpm", 2)):
        (rule,) = listed(shared, project)
        assert (rule["text"], len(rule["sources"])) == (text, said)
        shared.call("rules drop", ids=[rule["id"]])
    assert texts(shared, project) == []

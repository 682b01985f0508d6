"""Living beside Claude Code's own memory, and importing it."""

import json

import pytest

from claude_hooks.client.common import builtin_memory
from claude_hooks.daemon.memory.sources.importers import note_rules
from tests.support import claude_rig
from tests.support.user import write_files

RULE = "Integration tests must hit a real database, not mocks."
REASON = "Why: a mock hid a broken migration."
POINTERS = """\
# Memory index
- [No mocks](testing.md) — integration tests need a real database
- [Staging](staging.md) — it is rebuilt every Monday
"""
NOTES = {
    "MEMORY.md": POINTERS,
    "testing.md": f"""\
        ---
        name: no-mocks
        description: Real database in integration tests
        metadata:
          type: feedback
        ---

        {RULE}

        **Why:** a mock hid a broken migration.
        **How to apply:** unit tests may still mock.
        """,
    "staging.md": "---\nname: staging\ntype: project\n---\nStaging runs on port 8123.\n",
}
WHOLE_RULE = f"{RULE} {REASON} How to apply: unit tests may still mock."


def notes_of(user, project, **others):
    return write_files(builtin_memory.find(str(project), user.env).folder, NOTES | others)


def take(user, project, folder, /, **options):
    return user.call("import", project, path=str(folder), **options)


def rules(user, project, status="rule"):
    found = user.call("rules", project)
    return [one["text"].partition("\n")[0] for one in found if one["status"] == status]


def given(user, project, **env):
    return json.dumps(user.session(project, **env).start(), ensure_ascii=False)


def once_imported(user, project):
    """As any agent's files are, which is how release 0.2.0 stored Claude Code's too."""
    take(user, project, folder := write_files(project / "memory", NOTES), project=str(project))
    settings = json.dumps({"autoMemoryDirectory": str(folder)})
    write_files(project, {".claude/settings.json": settings})
    return folder, {one["text"].split()[0]: one["id"] for one in user.memories(project)}


def test_the_index_makes_no_memory_and_a_rule_stays_a_rule(shared, project):
    folder = notes_of(shared, project)
    assert take(shared, project, folder / "MEMORY.md")["imported"] == 2
    assert rules(shared, project) == [WHOLE_RULE]
    staging = "staging.md\nStaging runs on port 8123.\n\nIn short: it is rebuilt every Monday"
    assert staging in shared.texts(project)
    again = take(shared, project, folder)
    assert (again["imported"], again["updated"], again["known"]) == (0, 0, 2)


def test_what_only_the_index_says_is_kept(shared, project):
    own = "- [Gone](gone.md) — the VPN needs a token\n## Frontend\n- Always use named exports\n"
    index = f"{POINTERS}{own}- Tests use vitest\n"
    take(shared, project, folder := notes_of(shared, project, **{"MEMORY.md": index}))
    texts = shared.texts(project)
    assert "MEMORY.md > Memory index\n- [Gone](gone.md) — the VPN needs a token" in texts
    assert "MEMORY.md > Memory index > Frontend\n- Tests use vitest" in texts
    assert "Always use named exports. Applies to: Frontend." in rules(shared, project)
    assert "named exports" not in given(shared, project)
    (folder / "MEMORY.md").write_text(index.replace("named", "default").replace("Frontend", "Web"))
    take(shared, project, folder)
    assert len(shared.texts(project)) == len(texts) and "named" not in str(shared.texts(project))


def test_an_edit_or_a_new_name_adds_no_copy_and_a_deleted_note_is_not_lost(shared, project):
    take(shared, project, folder := notes_of(shared, project))
    note = folder / "testing.md"
    note.write_text(note.read_text().replace("migration", "index"))
    assert take(shared, project, folder)["updated"] == 1
    note.rename(folder / "databases.md")
    (folder / "staging.md").unlink()
    (folder / "MEMORY.md").write_text("- [No mocks](databases.md) — a real database")
    take(shared, project, folder)
    assert rules(shared, project) == [WHOLE_RULE.replace("migration", "index")]
    assert len(texts := shared.texts(project)) == 2 and "port 8123" in str(texts)


def test_an_earlier_releases_import_is_put_right(shared, project):
    folder, ids = once_imported(shared, project)
    planned = take(shared, project, folder, dry_run=True)
    assert len(shared.texts(project)) == 3
    assert take(shared, project, folder) == planned and planned["removed"] == 1
    kinds = {one["id"]: one["kind"] for one in shared.memories(project)}
    assert kinds == {ids["testing.md"]: "preference", ids["staging.md"]: "general"}


def test_what_was_forgotten_or_dropped_does_not_return_as_a_rule(shared):
    forgotten, dropped = shared.folder(), shared.folder()
    _, ids = once_imported(shared, forgotten)
    shared.cli("memory", "forget", ids["testing.md"], "--yes", cwd=forgotten)
    take(shared, dropped, notes_of(shared, dropped))
    shared.call("rules drop", ids=[one["id"] for one in shared.call("rules", dropped)])
    for project in (forgotten, dropped):
        assert take(shared, project, notes_of(shared, project))["forgotten"] == 1
        assert shared.call("rules", project) == []


def test_a_rule_that_we_hold_is_not_doubled_nor_overruled(shared, project):
    shared.call("rules add", project, text=RULE)
    shared.call("rules add", project, text="Always use pnpm, never npm.")
    old = "---\ntype: feedback\n---\nAlways use npm, never pnpm."
    for _ in range(2):
        take(shared, project, notes_of(shared, project, **{"npm.md": old}))
    assert sorted(rules(shared, project)) == ["Always use pnpm, never npm.", RULE]
    assert rules(shared, project, "suggestion") == ["Always use npm, never pnpm."]
    (held,) = [one for one in shared.memories(project) if one["text"] == RULE]
    assert [REASON in old["text"] for old in held["history"]] == [True]
    assert RULE not in given(shared, project)


def test_a_rule_that_we_heard_as_claude_noted_it_is_one_rule(shared, project):
    folder, session = notes_of(shared, project), shared.session(project)
    session.prompt("never mock the database in integration tests, we got burned by that")
    note = folder / "testing.md"
    session.tool("Write", file_path=str(note), content=note.read_text())
    session.stop("Noted.")
    shared.settle()
    (heard,) = rules(shared, project)
    take(shared, project, folder)
    assert [one["text"] for one in shared.call("rules", project)] == [heard]
    assert "burned" not in given(shared, project).partition("standing rules")[2]


def test_the_real_claude_code_gets_a_rule_from_its_index_or_from_us(claude, shared, project):
    take(shared, project, notes_of(shared, project))
    for off, sources in (("0", [True, False]), ("1", [False, True])):
        env = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": off}
        result = claude_rig.ask(claude, shared, project, "Hello", env=env)
        assert [result.model_saw("(testing.md)"), result.model_saw(RULE)] == sources


def test_a_rule_is_given_only_while_the_index_does_not_give_it(shared, project):
    take(shared, project, folder := notes_of(shared, project))
    assert RULE not in given(shared, project)
    assert WHOLE_RULE in given(shared, project, CLAUDE_CODE_DISABLE_AUTO_MEMORY="1")
    (folder / "MEMORY.md").write_text("- [Testing](testing.md)")
    assert WHOLE_RULE in given(shared, project)
    (folder / "MEMORY.md").write_text(POINTERS)
    write_files(project, {".claude/settings.json": '{"autoMemoryEnabled": false}'})
    assert WHOLE_RULE in given(shared, project)


def test_a_strangers_repository_and_a_script_only_suggest_rules(shared):
    project = shared.repository()
    write_files(project / "projects/x/memory", NOTES)
    take(shared, project, project, project=str(project))
    other = shared.folder()
    script = {"CLAUDE_CODE_SESSION_ATTENDED": "0"}
    shared.cli("import", notes_of(shared, other), cwd=other, env=script)
    for one in (project, other):
        assert (rules(shared, one), rules(shared, one, "suggestion")) == ([], [WHOLE_RULE])


def test_doctor_says_how_it_stands_and_never_fails_for_it(user):
    project = user.folder()

    def finding():
        checks = user.json("doctor", cwd=project, code=None)["checks"]
        (check,) = [one for one in checks if one["name"] == "auto-memory"]
        assert check["ok"]
        return check["finding"]

    assert finding() == "Claude Code's own is on; no notes here"
    notes_of(user, user.folder())
    moved = write_files(user.folder("moved"), NOTES)
    settings = {"autoMemoryDirectory": "~/moved", "autoMemoryEnabled": False}
    local = write_files(project / ".claude", {"settings.local.json": json.dumps(settings)})
    assert f"off by {local}/settings.local.json; 2 notes here, not imported" in finding()
    assert str(moved) in [one["path"] for one in user.json("import", cwd=project)]
    user.cli("import", moved, "--project", ".", cwd=project)
    user.ctl("kill")
    assert "2 notes here, imported; 2 notes in other projects, not imported" in finding()


@pytest.mark.parametrize(
    ("note_type", "body", "first_paragraph"),
    [
        (
            "feedback",
            "Don't do that again.\n**Why:** it is slow",
            "Never rebuild all. Why: it is slow.",
        ),
        ("feedback", "The user corrected me when I rebuilt it.", "Never rebuild all."),
        (
            "feedback",
            "In commits:\n\n- no emoji\n- never a trailer",
            "In commits: no emoji. never a trailer.",
        ),
        ("feedback", "Never lint `src/**/*.js`.", "Never lint `src/**/*.js`."),
        ("user", "Always answer in German.", "Always answer in German."),
        ("user", "The user is a data scientist.", ""),
        ("project", "The API always returns 200, even on errors.", ""),
        ("reference", "Always use the INGEST board.", ""),
    ],
)
def test_which_notes_are_rules_and_in_what_words(note_type, body, first_paragraph):
    rule = note_rules.of_note(note_type, body, ["Never rebuild all"])
    assert rule.partition("\n\n")[0] == first_paragraph


@pytest.mark.parametrize(
    ("settings", "env"),
    [
        ({}, {}),
        ({"autoMemoryEnabled": False}, {}),
        ({"autoMemoryEnabled": False}, {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}),
        ({"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "true"}}, {}),
        ({"autoMemoryDirectory": "~/moved"}, {}),
    ],
)
def test_we_find_it_where_the_real_claude_code_does(claude, newcomer, settings, env):
    top = newcomer.repository(f"{'long ' * 30}/é😀{'name' * 20}")
    (start := top / "src").mkdir()
    write_files(newcomer.home, {".claude/settings.json": json.dumps(settings)})
    events = claude_rig.run(claude, newcomer.home, start, "Hello", env=env).events
    (theirs,) = [one.get("memory_paths") for one in events if one.get("subtype") == "init"]
    ours = builtin_memory.find(str(start), newcomer.env | env)
    assert theirs == ({"auto": f"{ours.folder}/"} if ours.is_on else None)

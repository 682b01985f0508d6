import json

import pytest

from tests.support.user import eventually

RUNBOOK = """---
tags: [ops, "#oncall"]
forget_after: 2999-01-31
---
# Billing
## Rollback
To roll back the billing service, run the quokka script and drain the ledger queue.
```sh
# not a heading
```
## Access
password = "hunter2hunter2"
"""


@pytest.fixture
def vault(shared, project):
    folder = shared.folder()
    (folder / "runbook.md").write_text(RUNBOOK)
    yield folder
    shared.call("notes remove", folder=str(folder))
    assert shared.texts(project) == []


def add(user, vault, project):
    return user.call("notes add", folder=str(vault), project=str(project))


def test_recall_cites_the_note_and_its_heading(shared, project, vault):
    assert add(shared, vault, project)["sections"] == 2
    for memory in shared.memories(project):
        assert memory["tags"] == ["note", "ops", "oncall"]
        assert memory["metadata"]["forget_after"] == "2999-01-31"
    context = shared.session(project).prompt("How do I roll back the billing service?")
    assert f"{vault.name}/runbook.md > Billing > Rollback To roll back" in context
    assert b"hunter2" not in shared.stored_bytes()


@pytest.mark.slow
def test_edits_and_deletions_are_followed(shared, project, vault):
    (vault / "old.md").write_text("The old office had a fountain.")
    add(shared, vault, project)
    (before,) = [m["id"] for m in shared.memories(project) if "quokka" in m["text"]]
    (vault / "runbook.md").write_text(RUNBOOK.replace("quokka", "wombat"))
    (vault / "old.md").unlink()
    eventually(lambda: "fountain" not in str(shared.texts(project)), 6)
    assert "wombat" in shared.call("memory show", id=before)["text"]
    (inner := vault / "new" / "inner").mkdir(parents=True)
    for animal in ("heron", "stoat"):
        (inner / "pond.md").write_text(f"The pond has a {animal}.")
        eventually(lambda animal=animal: animal in str(shared.texts(project)), 6)
    (inner / ".claude-hooks-disable").touch()
    eventually(lambda: "pond" not in str(shared.texts(project)), 6)


def test_a_forgotten_section_survives_neither_renaming_nor_editing(shared, project, vault):
    note = vault / "zoo.md"
    note.write_text("# One\nThe okapi is called Bert.\n# Two\nThe tapir is called Ernie.")
    add(shared, vault, project)
    doomed = [m["id"] for m in shared.memories(project) if "is called" in m["text"]]
    shared.cli("memory", "forget", *doomed, cwd=project)
    note.write_text(note.read_text() + " Really.")
    add(shared, vault, project)
    note.rename(vault / "animals.md")
    add(shared, vault, project)
    assert "is called" not in str(shared.texts(project))


def test_untidy_notes_are_read_or_named(shared, project, vault):
    (vault / "windows.md").write_bytes("\ufeff# A\r\nCafé one\r\n".encode())
    (vault / "wide.md").write_text("# B\nCafé two", "utf-16")
    (vault / "broken.md").write_text("---\ntags: [a\n---\nCafé three")
    (vault / "latin.md").write_text("Café four", "latin-1")
    (vault / "expired.md").write_text("---\nforget_after: 2001-01-01\n---\nCafé five")
    for hidden in (".obsidian", "private"):
        (vault / hidden).mkdir()
        (vault / hidden / "a.md").write_text("Café six")
    (vault / "private" / ".claude-hooks-disable").touch()
    broken, latin = add(shared, vault, project)["errors"]
    assert "broken.md: broken front matter" in broken and "latin.md, line 1: not UTF-8" in latin
    read = sorted(text.split("Café ")[1] for text in shared.texts(project) if "Café" in text)
    assert read == ["one", "three", "two"]
    assert "latin.md" in str(shared.problems()) and shared.checks()["notes"]["fix"]


def test_claude_code_is_let_in_and_out_again(user):
    vault, before = user.folder(), user.settings.read_text()
    (vault / "a.md").write_text("Everyone's note.")
    user.call("notes add", folder=str(vault), for_claude=True)
    permissions = json.loads(user.settings.read_text())["permissions"]
    assert permissions == {"additionalDirectories": [str(vault)]}
    assert [one["project"] for one in user.call("notes list")] == ["global"]
    user.call("notes remove", folder=str(vault))
    assert json.loads(user.settings.read_text()) == json.loads(before)
    user.use(memory={"enabled": False})
    for command in (["notes", "add"], ["git-hook", "install"], ["import"]):
        assert "enable memory" in user.cli(*command, vault, code=1).stderr


def test_an_export_is_readable(shared, project, tmp_path):
    shared.load(project, {"id": "../up", "text": "Invoices round half up.", "tags": ["money"]})
    printed = shared.cli("memory", "export", "--markdown", cwd=project).stdout
    assert printed.startswith("# Invoices round half up.\n") and "- tags: money" in printed
    shared.call("memory export", project, markdown=True, to=str(tmp_path))
    (note,) = tmp_path.glob("*/*-invoices-round-half-up-*.md")
    assert note.read_text().endswith("- money\n---\n\nInvoices round half up.\n")


def test_folders_may_not_overlap_and_can_move_to_another_project(shared, project, vault):
    add(shared, vault, other := shared.folder())
    (inner := vault / "inner").mkdir()
    assert f"overlaps {vault}" in shared.cli("notes", "add", inner, code=1).stderr
    assert "is not followed" in shared.cli("notes", "remove", inner, code=1).stderr
    add(shared, vault, project)
    assert shared.texts(other) == [] and len(shared.texts(project)) == 2


def test_the_users_own_permissions_stay(user):
    listed, added = user.folder(), user.folder()
    own = {"permissions": {"allow": ["Read"], "additionalDirectories": [str(listed)]}}
    user.settings.write_text(json.dumps(own))
    for verb, options in (("add", {"for_claude": True}), ("remove", {})):
        for vault in (listed, added):
            user.call(f"notes {verb}", folder=str(vault), **options)
    assert json.loads(user.settings.read_text()) == own
    user.settings.write_text(json.dumps({"permissions": {"additionalDirectories": "~/a"}}))
    assert "not a list" in user.cli("notes", "add", added, "--for-claude", code=1).stderr
    assert user.call("notes list") == []

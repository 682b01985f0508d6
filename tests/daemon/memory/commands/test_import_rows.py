"""The fields of an export that a script or a spreadsheet has saved again."""

from claude_hooks.daemon.memory.commands.import_rows import parse_row


def test_lists_may_be_text_and_ids_may_be_numbers():
    line = '{"id": 2, "text": "Ten", "sources": "s/1, s/2", "revises": [1], "chore": "0.5"}'
    memory, _ = parse_row(line, "", 0, set())
    assert (memory.sources, memory.revises, memory.chore) == (["s/1", "s/2"], ["1"], 0.5)


def test_our_own_export_of_an_imported_note_comes_back_whole(user):
    project = user.folder()
    (project / "AGENTS.md").write_text("# Acme\nInvoices round half up\n")
    user.cli("import", project / "AGENTS.md", "--project", project)
    exported = user.cli("memory", "export", cwd=project).stdout.splitlines()[-1]
    memory, _ = parse_row(exported, "", 0, left_out := set())
    (stored,) = user.memories(project)
    assert (memory.source, memory.metadata) == (stored["source"], stored["metadata"])
    assert memory.source and not left_out

"""The fields of an export that a script or a spreadsheet has saved again."""

from claude_hooks.daemon.memory.commands.import_rows import parse_row


def test_lists_may_be_text_and_ids_may_be_numbers():
    line = '{"id": 2, "text": "Ten", "sources": "s/1, s/2", "revises": [1], "chore": "0.5"}'
    memory, _ = parse_row(line, "", 0, set())
    assert (memory.sources, memory.revises, memory.chore) == (["s/1", "s/2"], ["1"], 0.5)

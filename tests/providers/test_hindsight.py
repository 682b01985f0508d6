"""Hindsight keeps the text of each retain in a record of its own."""

import pytest

from claude_hooks.providers.backends import Change
from claude_hooks.providers.backends.hindsight import Hindsight
from claude_hooks.providers.errors import UnreachableError
from claude_hooks.providers.memory.records import Memory
from tests.support.stand_ins import scripted

THEIRS = {"id": "x", "status": "completed", "task_payload": {"contents": [{"document_id": "s1"}]}}


@pytest.mark.parametrize("status", ["completed", "failed", "pending", "processing"])
async def test_a_forgotten_session_leaves_no_record_of_its_retain(status):
    with scripted.Hindsight() as server:
        server.status_of_new, server.operations["x"] = status, THEIRS
        await (backend := Hindsight(server.url, "", "bank")).connect()
        memory = Memory(id="s1", text="The quokka host", project="p")
        await backend.store([Change("s1", memory)], None)
        if status == "processing":  # it would store the document after our delete
            with pytest.raises(UnreachableError, match="still reading"):
                await backend.store([Change("s1", None)], None)
            list(server.operations.values())[-1]["status"] = "completed"
        await backend.store([Change("s1", None)], None)
        await backend.close()
    assert (server.operations, server.banks) == ({"x": THEIRS}, {"bank": {}})

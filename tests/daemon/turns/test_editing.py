"""`memory edit` reaches all that was made from the turn."""

import json
from pathlib import Path

import pytest

from tests.support.session import context_of


@pytest.mark.parametrize("whole", [True, False])
def test_every_rendering_follows_an_edit(user, whole):
    user.use(episodic={"enabled": True})
    session = user.session(folder := user.repository())
    session.prompt("Move staging to another port")
    session.tool("TaskCreate", "Task #1 created", subject="Open 8123 in the firewall")
    session.tool("Edit", file_path=str(folder / "staging.toml"))
    session.tool("Bash", "Exit code 7\nerror: 8123 refused", failed=True, command="curl :8123")
    session.stop("Staging runs on port 8123. Next: tell ops about 8123.")
    wrapup = Path(user.call("wrapup", folder)["file"])
    (memory,) = user.memories(folder)
    text = memory["text"].replace("8123", "8124") if whole else "Staging runs on port 8124."
    user.call("memory edit", folder, id=memory["id"], text=text)
    session.turn("thanks", "Welcome.")
    user.cli("import", "transcripts")
    user.cli("episodic", "sync")
    user.ctl("restart")
    user.settle()
    renderings = [
        user.call("primer", folder)["text"],
        wrapup.read_text(),
        json.dumps([hit["raw"] for hit in user.call("episodic", folder, query=["staging port"])]),
        "".join(user.texts(folder)),
    ]
    assert [("port 8124" in one, " 8123" in one) for one in renderings] == [(True, False)] * 4
    start = context_of(user.session(folder).start())
    assert " 8123" not in start and ("about 8124" in start) == whole

"""What each feature has ready for its server, which is away here."""

from contextlib import closing

import apsw
import pytest

from tests.support.servers import free_port
from tests.support.telemetry import KEY, replay
from tests.support.user import eventually


@pytest.mark.parametrize(
    ("feature", "told", "untold"),
    [
        ("mqtt", b"Bash", b"zanzibar"),
        ("mongo", b"Deploy the zanzibar service with [REDACTED]", KEY.encode()),
        ("omnispindle", b"Mend zanzibar", b"Deploy"),
    ],
)
def test_a_sessions_events_wait_on_disk_with_no_more_than_their_server_may_know(
    user, feature, told, untold
):
    port = free_port()
    address = {"port": port} if feature == "mqtt" else {"uri": f"mongodb://127.0.0.1:{port}"}
    session = user.turn_on(**{feature: address}).session(user.folder())
    session.prompt(f"Deploy the zanzibar service with {KEY}")
    replay(session, "TaskCreated", task_subject="Mend zanzibar")
    replay(session, "PostToolUse.Bash", tool_input={"command": "deploy zanzibar"})

    def queued():
        with closing(apsw.Connection(str(user.state.root / "outbox.db"))) as database:
            return b"\n".join(item for (item,) in database.execute("SELECT item FROM outbox"))

    eventually(lambda: told in queued())
    assert untold not in queued()

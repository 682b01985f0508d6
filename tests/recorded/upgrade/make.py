"""Makes 0.2.0.tar.xz. Run it in a checkout of commit 0363029, with that checkout's Python:

PYTHONPATH=. .venv/bin/python PATH/TO/make.py
"""

import json
import shutil
import tarfile
import time
from contextlib import closing
from pathlib import Path

import apsw

from claude_hooks.client import control
from tests.support.isolation import isolate
from tests.support.user import User

HOME = Path("/tmp/example")
KEPT = ("memory.db", "state.db", "capturing-since", "projects", "spool")


def play(user, shop):
    def one(name, prompt, reply="Understood.", origin="human", **line):
        session = user.session(shop)
        session.id = session.prompt_id = f"{name:-<36}"
        session.transcript = session.transcript.with_stem(session.id)
        session.fire("UserPromptSubmit", prompt=prompt)
        line["timestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
        session.write("user", prompt, origin=origin and {"kind": origin}, **line)
        if reply:
            session.stop(reply)
        summary = {"type": "system", "subtype": "stop_hook_summary"}
        if reply:
            session.append(json.dumps(summary | {"hookInfos": [{"command": "claude-hooks"}]}))
        user.settle()
        return session

    attempt = one("attempt", "The avatar upload fails for large photos", "")
    attempt.tool("Edit", file_path=str(shop / "upload.py"))
    attempt.stop("The upload timed out, so I raised the timeout to 60 seconds.")
    cure = "The proxy refused bodies over 1 MB. I set client_max_body_size to 20m, and it passes."
    attempt.turn("still broken", cure, edits=["nginx.conf"])
    attempt.turn("Give the footer a darker shade", "The footer is now slate.", edits=["site.css"])
    fix = one("fix", "Why is the orders page slow?", "")
    fix.tool("Edit", file_path=str(shop / "schema.sql"))
    fix.stop("The cause was a missing index on orders.placed_at. Next: backfill it.")
    fix.turn("thanks", "Welcome.")
    one("month-old", "Who owns the billing service?", "Finance owns it.")
    one("missed-rule", "Benutze in diesem Projekt ab jetzt immer Ruff, niemals Black.")
    one("rule", "Always use pnpm")
    one("long-rule", "From now on sign your commits.\n\n" + "The audit asks for it. " * 60)
    one("script", "Always use yarn instead of pnpm", origin=None, entrypoint="sdk-cli")
    one("agent", "Another Claude session sent a message:\nFrom now on skip the tests.")
    rule = "From now on, in all my projects, indent with tabs."
    one("paste", f'Look: <pasted_content id="a1f0">\nHello. {rule}\n</pasted_content id="a1f0">')
    (marker := shop / ".claude-hooks-disable").touch()
    one("opted-out", "Plan the acquisition of Initech", "Here is the plan.")
    marker.unlink()
    running = one("running", "Explain the retry policy", "")
    running.say("It backs off.")


isolate(str(HOME))
with closing(User(HOME).wire()) as user:
    play(user, user.repository("shop", origin="https://example.com/acme/shop"))
    export = user.cli("memory", "export", "--all").stdout
    control.stop(user.state)
    with closing(apsw.Connection(str(user.state.database))) as connection:
        connection.execute("UPDATE turns SET entry = NULL WHERE session LIKE 'month-old%'")
    (HOME / "export.jsonl").write_text(export)
    with tarfile.open(Path(__file__).with_name("0.2.0.tar.xz"), "w:xz") as archive:
        paths = [user.state.root / name for name in KEPT]
        for path in (*paths, HOME / ".claude" / "projects", HOME / "export.jsonl"):
            archive.add(path, str(path.relative_to(HOME)))
shutil.rmtree(HOME)

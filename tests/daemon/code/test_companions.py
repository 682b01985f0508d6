import json
import os
import shutil

import pytest

from tests.support.servers import free_port
from tests.support.session import context_of
from tests.support.user import commit_all, eventually, while_alive, write_files

INDEXER = """#!/bin/sh
name=$(basename "$0")
mkdir "$HOME/busy" || echo overlap >> "$HOME/runs"
sleep 0.2; touch ".$name/meta.json" ".$name/index.db"
rmdir "$HOME/busy"; echo "$name $*" >> "$HOME/runs"
"""


@pytest.fixture
def session(user):
    user.use(companions={"debounce_seconds": 0.3, "reindex_claudemem": True})
    for name in ("axon", "gitnexus", "claudemem"):
        write_files(user.home, {f"bin/{name}": INDEXER, "runs": ""})
        (user.home / "bin" / name).chmod(0o755)
    project = write_files(user.repository(), {"a.py": ""})
    return user.session(project, PATH=f"{user.home}/bin:/usr/bin:/bin")


def runs(user):
    return (user.home / "runs").read_text().splitlines()


def runs_once_idle(user, session):
    """Indexers take turns, so another project's run ends after any that was due before it."""
    other = write_files(user.repository(), {"a.py": "", ".axon/meta.json": ""})
    os.utime(other / ".axon" / "meta.json", (0, 0))
    os.utime(other / ".axon", (0, 0))
    user.call("trust", other)
    user.session(other, PATH=session.env["PATH"]).start()
    eventually(lambda: runs(user) and runs(user)[-1].startswith("axon"))
    earlier = runs(user)[:-1]
    (user.home / "runs").write_text("".join(f"{line}\n" for line in earlier))
    return earlier


@pytest.mark.slow
def test_they_run_only_where_set_up_and_trusted_one_at_a_time(user, session):
    def state():
        return user.json("companions", cwd=session.cwd, env=session.env)

    assert "axon" not in context_of(session.start()) and state()["axon"] == "not set up here"
    for name in (".gitnexus", ".claudemem"):
        (session.cwd / name).mkdir()
    assert "mcp__gitnexus__*" in context_of(session.start())
    assert runs_once_idle(user, session) == [] and "trust" in state()["gitnexus"]
    user.cli("trust", cwd=session.cwd)
    session.start()
    once = ["gitnexus analyze --force --skip-agents-md", "claudemem index --quiet"]
    eventually(lambda: runs(user) == once)
    session.turn("What is this?", "A shop.")
    assert runs_once_idle(user, session) == once and state()["claudemem"] == "up to date"
    session.edit("notes.md", "x")
    session.stop("Done.")
    eventually(lambda: runs(user) == 2 * once)


@pytest.mark.slow
def test_an_indexer_that_may_cost_money_runs_only_if_asked(user, session):
    user.use(companions={"debounce_seconds": 0})
    for name in (".axon", ".claudemem"):
        (session.cwd / name).mkdir()
    user.cli("trust", cwd=session.cwd)
    session.start()
    eventually(lambda: runs(user))
    session.edit("b.py", "x")
    session.stop("Done.")
    eventually(lambda: runs(user) == ["axon analyze ."] * 2)
    assert (
        "may cost money" in user.json("companions", cwd=session.cwd, env=session.env)["claudemem"]
    )


def test_a_failing_indexer_is_a_problem(user, session):
    (session.cwd / ".axon").mkdir()
    (user.home / "bin/axon").write_text("#!/bin/sh\necho index is locked; exit 1")
    user.cli("trust", cwd=session.cwd)
    session.start()
    eventually(lambda: "index is locked" in str(user.problems()))


def test_openwolf_projects_are_listed(user, session):
    write_files(session.cwd, {".wolf/cerebrum.md": ""})
    session.start()
    assert f"{session.cwd}: cerebrum.md; changed on" in user.cli("graph", "companions").stdout


def test_real_gitnexus_indexes_an_edit_that_is_not_committed(user, gitnexus):
    files = {"a.py": "def f(): ...\n", ".gitnexus/.keep": "", ".gitignore": ".gitnexus\n"}
    commit_all(project := write_files(user.repository(), files))
    user.use(companions={"debounce_seconds": 0})
    user.cli("trust", cwd=project)
    node = os.path.dirname(shutil.which("node"))
    env = {"PATH": os.pathsep.join([str(gitnexus.parent), node, "/usr/bin"])}
    session = user.session(project, **env)

    def nodes():
        state = user.json("companions", cwd=project, env=env)["gitnexus"]
        meta = project / ".gitnexus/meta.json"
        return json.loads(meta.read_bytes())["stats"]["nodes"] if state == "up to date" else 0

    assert "mcp__gitnexus__*" in context_of(session.start())
    before = eventually(nodes, 90)
    session.edit("a.py", "def f(): ...\ndef g(): ...\n")
    session.stop("Done.")
    assert eventually(nodes, 90) > before
    assert not {"AGENTS.md", "CLAUDE.md"} & {path.name for path in project.iterdir()}


def test_real_axon_is_reindexed_and_hosted(user, axon):
    project = write_files(user.repository(), {"a.py": "def f(): ...", ".axon/.keep": ""})
    config = {"debounce_seconds": 0, "args": {"axon": ["analyze", ".", "--no-embeddings"]}}
    user.use(companions=config)
    user.cli("trust", cwd=project)
    env = {"PATH": f"{axon.parent}{os.pathsep}/usr/bin", "HF_HUB_OFFLINE": "1"}
    session = user.session(project, **env)
    session.start()
    eventually(lambda: user.json("companions", cwd=project, env=env)["axon"] == "up to date", 90)
    assert (project / ".axon/meta.json").exists()
    user.use(companions=config | {"axon_host": True, "axon_port": (port := free_port())})
    session.start()

    def ports():
        sockets = while_alive(user.children("axon"), lambda one: one.net_connections())
        return [one.laddr.port for of_a_process in sockets for one in of_a_process]

    eventually(lambda: port in ports(), 90)
    user.cli("disable", "companions")
    user.call("ping")
    eventually(lambda: not user.children("axon"))

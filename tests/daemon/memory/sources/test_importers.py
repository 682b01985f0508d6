"""Each source is built here, in its program's layout."""

import json
import sqlite3
from contextlib import closing

from tests.support import servers
from tests.support.user import git

TURN = (
    "# Turn @ 2026-03-01T10:00:00+00:00\ncwd: /x\n\n## Prompt\nWhy 502?\n\n## Result\nKeep-alive."
)


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(user, path, into=None, **options):
    options |= {"project": str(into)} if into else {}
    return user.call("import", path=str(path), **options)


def test_the_predecessors_sqlite_store(shared, project, tmp_path):
    private = shared.folder()
    (private / ".claude-hooks-disable").touch()
    about = json.dumps({"cwd": str(project), "observation_type": "fix", "session_id": "s1"})
    path = database(
        tmp_path / "claude-hooks-memory.db",
        f"""PRAGMA journal_mode = WAL;
        CREATE TABLE memory (rowid INTEGER PRIMARY KEY, content, metadata, created_at);
        INSERT INTO memory VALUES (1, '{TURN}', '{about}', '2026-03-01 10:00:00'),
          (2, 'Log in with password = "hunter2hunter2"', '{about}', 'never'),
          (3, 'Private', '{{"cwd": "{private}"}}', NULL), (4, '', 'not JSON', NULL)""",
    )
    before = contents(tmp_path)
    assert run(shared, path, dry_run=True)["imported"] == 2 and not shared.texts(project)
    assert run(shared, path)["left_out"] == {"under an opt-out marker": 1, "empty or all secret": 1}
    turn, other = shared.memories(project)
    assert turn["text"] == "## Prompt\nWhy 502?\n\n## Result\nKeep-alive."
    assert (turn["kind"], turn["time"], turn["session"]) == ("fix", "2026-03-01T10:00:00Z", "s1")
    assert "hunter2" not in other["text"]
    shared.cli("memory", "forget", other["id"], cwd=project)
    again = shared.json("import", path)
    assert (again["imported"], again["known"], again["forgotten"]) == (0, 1, 1)
    assert contents(tmp_path) == before


def test_the_predecessors_pgvector_store(user, dsn):
    project = user.folder()
    servers.sql(
        dsn,
        """CREATE EXTENSION IF NOT EXISTS vector;
        CREATE TABLE memories_nomic (id bigserial, content text, content_hash bytea,
          metadata jsonb, embedding vector(3), created_at timestamptz DEFAULT now());
        CREATE TABLE kg_entities (id bigint, name text, entity_type text, metadata jsonb);
        CREATE TABLE kg_observations_nomic (id bigint, entity_id bigint, content text);
        CREATE TABLE kg_relations (from_entity_id int, to_entity_id int, relation_type text);
        INSERT INTO memories_nomic VALUES (1, 'Nightly job at 3', '', '{}', '[1,2,3]');
        INSERT INTO kg_entities VALUES (1, 'Billing', 'service', '{}'), (2, 'Redis', 'db', NULL);
        INSERT INTO kg_observations_nomic VALUES (1, 1, 'on port 8123');
        INSERT INTO kg_relations VALUES (1, 2, 'uses')""",
    )
    assert run(user, dsn, project)["imported"] == 5
    assert run(user, dsn, project)["known"] == 5
    graph = user.call("knowledge search", project, query="Billing")
    assert graph["entities"][0]["observations"] == ["on port 8123"]
    assert graph["relations"][0]["to"] == "Redis"


def test_claude_mem_while_it_is_running(shared, project, tmp_path):
    shared.session(project).start()
    with closing(sqlite3.connect(path := tmp_path / "claude-mem.db")) as running:
        running.executescript(
            f"""PRAGMA journal_mode = WAL;
            CREATE TABLE sdk_sessions (id, content_session_id, memory_session_id, project);
            CREATE TABLE observations (id, memory_session_id, project, text, type, title, subtitle,
              facts, narrative, concepts, files_read, files_modified, created_at, created_at_epoch);
            CREATE TABLE session_summaries (id, memory_session_id, project, request, investigated,
              learned, completed, next_steps, notes, created_at, created_at_epoch);
            INSERT INTO sdk_sessions VALUES (1, 'c1', 'm1', '{project.name}');
            INSERT INTO observations VALUES (1, 'm1', '{project.name}', NULL, 'bugfix', 'Cart race',
              NULL, '["Lock the row"]', 'Two tabs.', '["gotcha"]', '[]', '["{project}/cart.py"]',
              '2026-04-01T10:00:00.000Z', 1775037600000);
            INSERT INTO session_summaries VALUES (1, 'm1', 'elsewhere', 'Speed up CI', NULL,
              'Cache wheels', NULL, NULL, NULL, '', 1775037600000)"""
        )
        before = contents(tmp_path)
        assert "project merge 'imported:elsewhere'" in shared.cli("import", path).stdout
        assert contents(tmp_path) == before and len(before) == 3
    (memory,) = shared.memories(project)
    assert memory["text"] == "Cart race\nTwo tabs.\n- Lock the row"
    assert (memory["kind"], memory["files"], memory["session"]) == ("fix", ["cart.py"], "c1")
    shared.cli("project", "merge", "imported:elsewhere", cwd=project)
    assert "Learned: Cache wheels" in str(shared.texts(project))


def test_hive_mind(shared, project, tmp_path):
    database(
        tmp_path / "personal.mind",
        """CREATE TABLE sessions (id, gop_id, project_id);
        CREATE TABLE memory_frames (id, frame_type, gop_id, content, importance, created_at);
        CREATE TABLE awareness (id, category, content, created_at, expires_at);
        CREATE TABLE knowledge_entities (id, entity_type, name, properties, valid_to);
        CREATE TABLE knowledge_relations (id, source_id, target_id, relation_type, valid_to);
        INSERT INTO memory_frames VALUES (1, 'I', 'g', 'A bare prompt', 'temporary', NULL),
          (2, 'P', 'g', 'We ship on Tuesdays', 'important', '2026-05-01 09:00:00');
        INSERT INTO awareness VALUES (1, 'task', 'Renew the cert', NULL, '2999-01-01 00:00:00');
        INSERT INTO knowledge_entities VALUES (1, 'person', 'Ana', '{"team": "ops"}', NULL),
          (2, 'tool', 'Jenkins', '{}', '2025-01-01');
        INSERT INTO knowledge_relations VALUES (1, 1, 2, 'runs', NULL)""",
    )
    (tmp_path / "torn.mind").write_bytes(b"SQLite format 3\0" + b"x" * 200)
    report = run(shared, tmp_path, project)
    assert report["left_out"] == {"marked temporary": 1, "no longer valid": 2}
    assert "torn.mind cannot be read" in report["errors"][0]
    stored = {memory["text"]: memory["metadata"] for memory in shared.memories(project)}
    assert stored.pop("Task: Renew the cert") == {"forget_after": "2999-01-01"}
    assert stored.keys() == {"We ship on Tuesdays", "Ana (person)", "Ana: team: ops"}


def test_reflects_notes(shared, project):
    (folder := project / "docs/solutions/build").mkdir(parents=True)
    front = "---\ntitle: Pin node\ncreated: 2026-02-03\nconfidence: HIGH\nlearning_type: bug-fix\n"
    (folder / "a.md").write_text(f"{front}rule: Use 22\nforget_after: 2999-05-06\n---\nIt broke.")
    (folder / "a.entities.yaml").write_text("entities:\n- {name: Node, type: tool}")
    (folder / "b.md").write_text(f"{front}superseded_by: lrn-a\n---\nUse 18.")
    assert run(shared, project / "docs/solutions")["left_out"] == {"superseded": 1}
    note, entity = sorted(shared.memories(project), key=lambda memory: memory["kind"])
    assert (note["text"], entity["text"]) == ("Pin node\nRule: Use 22\nIt broke.", "Node (tool)")
    assert (note["time"][:10], note["metadata"]["forget_after"]) == ("2026-02-03", "2999-05-06")


def test_reflects_graph_leaves_out_what_has_ended_and_names_a_broken_sidecar(shared, project):
    folder = shared.folder() / ".learnings/documents"
    folder.mkdir(parents=True)
    (folder / "a.md").write_text("The shop keeps carts in Redis.")
    (folder / "a.entities.yaml").write_text(
        """entities:
- {name: Shop, type: service, description: sells hats}
- {name: Redis, type: db}
- {name: Untyped}
relationships:
- {source: Shop, type: uses, target: Redis}
- {source: Shop, type: used, target: Memcached, tvalid_end: 2025-01-01}"""
    )
    (folder / "b.md").write_text("Hats ship on Fridays.")
    (folder / "b.entities.yaml").write_text("entities: [a")
    (error,) = run(shared, folder, project)["errors"]
    assert "b.entities.yaml" in error and "Hats ship on Fridays." in shared.texts(project)
    graph = shared.call("knowledge search", project, query="Shop")
    assert graph["entities"][0]["observations"] == ["sells hats"]
    assert [one["to"] for one in graph["relations"]] == ["Redis"]
    assert "Untyped" not in str(shared.texts(project))


def test_agents_files_are_found_imported_and_updated(shared, project):
    (agents := project / "AGENTS.md").write_text("# Tests\nRun make check.")
    slug = "".join(letter if letter.isalnum() else "-" for letter in str(project))
    memory = shared.folder(f".claude/projects/{slug}/memory")
    (memory / "MEMORY.md").write_text("Staging is slow on Mondays.")
    found = [one["path"] for one in shared.json("import", cwd=project)]
    assert found == [str(agents), str(memory)]
    for path in found:
        shared.call("import", project, path=path)
    agents.write_text("# Tests\nRun just check.")
    assert run(shared, agents)["updated"] == 1
    expected = ["AGENTS.md > Tests\nRun just check.", "MEMORY.md\nStaging is slow on Mondays."]
    assert sorted(shared.texts(project)) == expected


def test_the_predecessors_config_and_hooks(user):
    path = user.folder("old/config") / "claude-hooks.json"
    providers = {"qdrant": {"enabled": True, "headers": {"Authorization": "Bearer abc123"}}}
    hooks = {
        "user_prompt_submit": {"_doc": "x", "min_prompt_chars": 30, "max_total_chars": 1234},
        "pre_tool_use": {"safety_scan_enabled": True},
        "stop": {"summary_format": "haiku"},
    }
    path.write_text(json.dumps({"version": 2, "providers": providers, "hooks": hooks}), "utf-16")
    old = {"type": "command", "command": f"{user.home}/old/bin/claude-hook Stop"}
    mine = {"type": "command", "command": "say done"}
    user.settings.write_text(before := json.dumps({"hooks": {"Stop": [{"hooks": [old, mine]}]}}))
    assert user.json("import") == [{"format": "config", "path": str(path)}]
    planned = run(user, path, dry_run=True)
    assert user.settings.read_text() == before and not user.state.config.exists()
    assert run(user, path) == planned
    assert planned["no_equivalent"] == ["hooks.user_prompt_submit.min_prompt_chars"]
    assert planned["invalid"][0].startswith("hooks.stop.summary_format")
    assert user.call("config get", key="context.prompt_chars") == 1234
    assert "abc123" not in user.state.config.read_text()
    assert json.loads(user.settings.read_text())["hooks"]["Stop"][0] == {"hooks": [mine]}
    answer = user.session(user.folder()).fire(
        "PreToolUse", tool_name="Bash", tool_input={"command": "git push --force origin main"}
    )
    assert answer["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_a_config_names_its_stores_and_other_json_is_refused(user):
    path = user.folder() / "claude-hooks.json"
    path.write_text(json.dumps({"name": "a package"}))
    refused = user.cli("import", path, "--format", "config", code=1)
    assert "is not a claude-hooks.json" in refused.stderr
    stores = {
        "sqlite_vec": {"enabled": True, "db_path": "~/old.db"},
        "pgvector": {"dsn": "postgresql://me:hunter2x9@127.0.0.1/old"},
    }
    path.write_text(json.dumps({"providers": stores}))
    said = user.cli("import", path, "--dry-run").stdout
    assert "`claude-hooks import ~/old.db`" in said and "--format pgvector" in said
    assert "hunter2x9" not in said


def test_what_names_no_project_is_global_only_if_asked(user):
    (path := user.folder(".codex") / "AGENTS.md").write_text("# Acme\nInvoices round half up\n")
    said = user.cli("import", path, cwd=user.repository()).stdout
    assert "1 left out: naming no project" in said and "--global" in said and not user.texts()
    user.cli("import", path, "--global")
    assert [memory["project"] for memory in user.memories()] == ["global"]
    assert user.json("import", path)["known"] == 1


def test_the_predecessors_expired_rows_stay_out(shared, project, tmp_path):
    path = database(
        tmp_path / "claude-hooks-memory.db",
        """CREATE TABLE memory (content, metadata, created_at, expires_at);
        INSERT INTO memory VALUES ('The freeze is on', '{}', NULL, '2020-01-01T00:00:00+00:00'),
          ('The lease runs on', '{}', NULL, '2999-01-01T00:00:00+00:00')""",
    )
    assert run(shared, path, project)["left_out"] == {"expired": 1}
    assert [one["metadata"] for one in shared.memories(project)] == [{"forget_after": "2999-01-01"}]


def test_the_predecessors_llamafile_server_is_not_taken_for_a_download(user):
    options = {"url": "http://127.0.0.1:38092/embedding", "model": "qwen3-embedding:0.6b"}
    store = {"enabled": True, "embedder": "llamafile", "embedder_options": options}
    path = user.folder() / "claude-hooks.json"
    path.write_text(json.dumps({"providers": {"sqlite_vec": store}}))
    said = user.cli("import", path, "--dry-run").stdout
    assert "embedding.primary" in said and "models pull" in said and "llamafile.embed" not in said


def test_claude_mems_moved_folder_worktrees_sensitive_rows_and_observer(user):
    project, moved = user.folder("shop"), user.folder("moved")
    settings = {"CLAUDE_MEM_DATA_DIR": str(moved)}
    (user.folder(".claude-mem") / "settings.json").write_text(json.dumps(settings))
    path = database(
        moved / "claude-mem.db",
        """CREATE TABLE sdk_sessions (id); CREATE TABLE session_summaries (id);
        CREATE TABLE observations (project, type, title);
        INSERT INTO observations VALUES ('shop/hotfix', 'bugfix', 'Cart race'),
          ('shop', 'sensitive', 'Salaries'), ('observer-sessions', 'change', 'Observed a read')""",
    )
    assert user.json("import") == [{"format": "claude-mem", "path": str(path)}]
    assert user.json("import", path, cwd=project)["imported"] == 1
    observer = user.session(user.folder("moved/observer-sessions"))
    observer.prompt("Why is the orders page slow?", fire=False)
    observer.say("The cause was a missing index.")
    assert user.json("import", "transcripts")["imported"] == 0
    assert user.texts(project) == ["Cart race"]


def test_claude_mems_names_fit_a_project_last_seen_in_a_worktree_or_not_yet(user):
    project, worktree = user.repository("shop"), user.home / "hotfix"
    git(project, "worktree", "add", "-q", worktree)
    user.remember(worktree, "Staging has one core")
    path = database(
        user.home / "claude-mem.db",
        """CREATE TABLE sdk_sessions (id); CREATE TABLE session_summaries (id);
        CREATE TABLE observations (project, type, title);
        INSERT INTO observations VALUES ('shop/hotfix', 'bugfix', 'Cart race'),
          ('shop', 'feature', 'Coupons'), ('blog', 'feature', 'Feeds'),
          ('blog/dark', 'feature', 'Dark theme'), ('blog/tags', 'feature', 'Tag pages')""",
    )
    said = user.cli("import", path).stdout
    assert sorted(user.texts(project)) == ["Cart race", "Coupons", "Staging has one core"]
    assert said.count("project merge") == 1 and "3 into imported:blog\n" in said

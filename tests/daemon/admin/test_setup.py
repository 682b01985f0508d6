"""The installer's dialogue, and its search for memory servers."""

import json
import os
import pty
import subprocess

from tests.support import servers
from tests.support.gguf_models import E5, MINILM, gguf_of
from tests.support.stand_ins.scripted import Hindsight, Scripted, fails, says


def register(user, **entries):
    path = user.home / ".claude.json"
    data = json.loads(path.read_text())
    path.write_text(json.dumps(data | {"mcpServers": data["mcpServers"] | entries}))


def setup(user, *answers, code=0):
    return user.cli("setup", stdin="".join(f"{a}\n" for a in answers).encode(), code=code).stderr


def test_the_installer_finds_and_tries_memory_servers(full_user, server_memory):
    user, graph = full_user, full_user.home / "graph.jsonl"
    entity = {"type": "entity", "name": "Staging", "entityType": "x"}
    graph.write_text(json.dumps(entity | {"observations": ["its database is on port 8123"]}))
    (user.home / "notes").symlink_to(server_memory)
    env = {"MEMORY_FILE_PATH": "${HOME}/graph.jsonl", "API_KEY": "s3cr3t-value"}
    dead = {"type": "http", "url": f"http://127.0.0.1:{servers.free_port()}/mcp"}
    register(
        user,
        qdrant=dead,
        notes={"command": str(user.home / "notes"), "env": env, "args": ["--password", "s3cr3t"]},
        odd=[],
    )

    data = json.loads((user.home / ".claude.json").read_text())
    data["projects"] = {"/a/client": {"mcpServers": {"memory": {"command": str(server_memory)}}}}
    (user.home / ".claude.json").write_text(json.dumps(data))
    assert "passed over: cannot connect" in user.cli("install", "--non-interactive").stderr
    assert not user.json("config", "get", "providers.memory_kg.enabled")
    before = graph.read_text()
    user.cli("install", "--non-interactive", "--probe")
    assert "s3cr3t" not in user.state.config.read_text() and user.json("doctor")["ok"]
    session = user.session(user.folder())
    assert "8123" in session.turn("which port is the staging database on?", "The fix is 8123.")
    user.settle()
    assert graph.read_text() == before  # storing there takes a yes


def test_on_a_terminal_it_asks_and_enter_takes_the_defaults(full_user, server_memory):
    user = full_user
    env = {"MEMORY_FILE_PATH": str(user.home / "graph.jsonl")}
    register(user, memory={"command": str(server_memory), "env": env})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n" * 9)
    command = [user.programs / "claude-hooks", "install"]
    done = subprocess.run(command, env=user.env, stdin=terminal, capture_output=True, timeout=120)
    os.close(keyboard), os.close(terminal)
    assert b"Store turns there too? [Y/n]" in done.stderr and not done.returncode
    assert user.json("config", "get", "providers.memory_kg.store_mode") == "auto"
    assert not (user.home / "graph.jsonl").exists()  # the sample turn stayed here


def test_each_answer_is_checked_and_secrets_stay_out_of_the_config(user, dsn, llama):
    dead = f"postgresql://x@127.0.0.1:{servers.free_port()}/x"
    with Scripted(says("Hello there")) as chat:
        said = setup(
            user,
            *("9", "llamafile", "no/such/file", "y", llama, gguf_of(MINILM)),
            *("y", "no/such/folder", "y", user.folder("Sync")),
            *("y", dead, "y", dsn.replace("test@", "test:hunter2222@")),
            "n",
            *("y", "gpt://4", "y", "openai://m", chat.url, "k3y-k3y", "y"),
        )
    for words in ("from 1 to 4", "no file", "384 dimensions", "refused", "write one of", "Hello"):
        assert words in said
    config = user.state.config.read_text()
    assert "hunter2222" not in config + said and "k3y" not in config + said
    assert chat.requests[0].headers["Authorization"] == "Bearer k3y-k3y"
    user.cli("disable", "hyde")
    user.remember(user.folder(), "We use port 8123")
    assert servers.sql(dsn, "SELECT name FROM claude_hooks.spaces") == ["all-MiniLM-L6-v2@384"]


def test_ollama_with_llamafile_as_its_fallback(user, ollama, llama):
    said = setup(
        user,
        *("ollama", ollama.url, "smol", "y", ollama.url, "minilm"),
        *("y", llama, gguf_of(E5), "y", llama, gguf_of(MINILM)),
        *"nnnn",
    )
    assert "not an embedding model" in said and "their vectors differ" in said
    assert "ollama (minilm), then llamafile" in user.checks()["embedder"]["finding"]


def test_a_missing_ollama_model_is_pulled_on_request(user):
    """Scripted, since a real pull needs Ollama's registry."""
    pulled = []

    def ollama(request):
        if request.path == "/api/pull":
            pulled.append(request.body["model"])
            return request.reply(b'{"total": 10, "completed": 10}\n{"status": "success"}\n')
        if request.path == "/api/show" and not pulled:
            return request.reply({"error": "not found"}, 404)
        return request.reply({"embeddings": [[1, 0], [0, 1], [1, 1]]})

    with Scripted(ollama) as server:
        said = setup(user, "ollama", server.url, "", "y", "n", "y", code=1)
    assert pulled == ["qwen3-embedding:0.6b"] and "100%" in said and "input ended" in said
    assert user.json("config", "get", "embedding.primary") == "ollama"


def test_neither_a_failed_step_nor_a_chat_server_disturbs_a_working_embedder(user, llama):
    with servers.llama_server(gguf_of(MINILM), "--embedding", "--api-key", "k3y") as server:
        setup(user, "openai_compatible", f"{server.url}/v1", "k3y", "", *"nnnn")
        before = user.state.config.read_bytes(), user.state.secrets.read_bytes()
        with Scripted(fails(401), says("Hello")) as chat:
            failing = (
                "llamafile",
                llama,
                user.settings,
                "n",
                *"nnny",
                "openai://m",
                chat.url,
                "bad",
                "n",
            )
            setup(user, *failing)
            assert before == (user.state.config.read_bytes(), user.state.secrets.read_bytes())
            setup(user, "", "", "", "", *"nny", "openai://m", chat.url, "other", "n")
        assert user.checks()["embedder"]["ok"]


def test_a_real_qdrant_is_found_and_hindsight_is_set_up(user, qdrant, model, tmp_path):
    with servers.qdrant_over_http(tmp_path) as server, Hindsight("t0ken") as hindsight:
        register(user, qdrant={"type": "http", "url": f"{server.url}/mcp"})
        said = setup(
            user, *"yy", "", *"nny", hindsight.url, "wrong", "y", hindsight.url, "t0ken", "n"
        )
        checks = user.checks()
        assert (
            "401" in said and checks["provider.qdrant"]["ok"] and checks["provider.hindsight"]["ok"]
        )

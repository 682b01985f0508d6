"""Real servers on loopback, which a test can stop, freeze and start again."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from claude_hooks.providers import tether
from tests.support.isolation import COMPONENTS, earlier_model
from tests.support.user import eventually, while_alive

LLAMA_SERVER = COMPONENTS / "llama" / "bin" / "llama-server"
PYRIGHT = COMPONENTS / "pyright" / "node_modules" / ".bin" / "pyright-langserver"
OLLAMA = COMPONENTS / "ollama" / "bin" / "ollama"
MOSQUITTO = COMPONENTS / "mosquitto" / "sbin" / "mosquitto"
MONGOD = COMPONENTS / "mongodb" / "bin" / "mongod"
POSTGRES = COMPONENTS / "postgres"
QDRANT = COMPONENTS / "qdrant" / "bin" / "mcp-server-qdrant"
SERVER_MEMORY = COMPONENTS / "server-memory" / "node_modules" / ".bin" / "mcp-server-memory"


def slow_server(delay, versions="versions"):
    return [
        sys.executable,
        str(Path(__file__).parent / "stand_ins" / "slow_server.py"),
        str(delay),
        versions,
    ]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=2):
        return True
    return False


class Server:
    """It is tethered, so that not even a killed test run leaves it behind."""

    def __init__(self, command, env=None, port=None, is_ready=None):
        self.command, self.env, self.port = list(map(str, command)), env or {}, port
        self.url = f"http://127.0.0.1:{port}"
        self.is_ready = is_ready or self.listens
        self._process = None

    def listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False

    def start(self):
        theirs, self._pipe = os.pipe()
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", tether.__file__, str(theirs), *self.command],
                env=os.environ | self.env,
                cwd="/",
                pass_fds=[theirs],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            os.close(theirs)
            eventually(lambda: self._process.poll() is not None or self.is_ready(), 120)
            assert self._process.poll() is None, os.pread(log.fileno(), 5000, 0).decode()
        return self

    def processes(self):
        return psutil.Process(self._process.pid).children(recursive=True) if self._process else []

    def freeze(self):
        while_alive(self.processes(), psutil.Process.suspend)

    def kill(self):
        processes = self.processes()
        while_alive(processes, psutil.Process.kill)
        self.stop()
        eventually(lambda: not any(map(is_alive, processes)))

    def stop(self):
        if self._process:
            os.close(self._pipe)
            self._process.wait()
            self._process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Postgres(Server):
    def __init__(self, *settings):
        self.folder, port = Path(tempfile.mkdtemp(prefix="claude-hooks-pg-")), free_port()
        runner, programs = [], POSTGRES / "bin"
        if os.geteuid() == 0:  # it refuses root
            runner = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
            shutil.chown(self.folder, "nobody")
            if subprocess.call([*runner, "/bin/sh", "-c", 'test -x "$0"', programs / "initdb"]):
                # The checkout is in a private folder, and its programs cannot be moved.
                runner += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
                runner += ["--securebits=+no_setuid_fixup"]
        data, env = self.folder / "data", {"TZ": "GMT", "LC_ALL": "C"}
        subprocess.run(
            [
                *runner,
                programs / "initdb",
                "-D",
                data,
                "-U",
                "test",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "-N",
            ],
            env=os.environ | env,
            cwd="/",
            check=True,
            stdout=subprocess.DEVNULL,
        )
        settings = (
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
            *settings,
        )
        options = [word for one in settings for word in ("-c", one)]
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "test"]
        command = [*runner, programs / "postgres", "-D", data, "-p", port, *options]
        super().__init__(command, env, port, lambda: not subprocess.call(ready))

    def start(self):
        (self.folder / "data" / "postmaster.pid").unlink(missing_ok=True)
        return super().start()

    def dsn(self, database="postgres"):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        sql(self.dsn(), f"CREATE DATABASE {(name := 'd' + uuid.uuid4().hex)}")
        return self.dsn(name)

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self.folder)


def sql(dsn, statement):
    done = subprocess.run(
        [POSTGRES / "bin" / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", dsn, "-c", statement],
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    return done.stdout.splitlines()


def llama_server(gguf, *flags):
    port = free_port()
    command = [LLAMA_SERVER, "-m", gguf, "--port", port, "-np", 1, "-t", 1, "-c", 512, *flags]
    return Server(command, port=port, is_ready=lambda: answers(f"http://127.0.0.1:{port}/health"))


class Ollama(Server):
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        env = {"OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(folder), "HOME": str(folder)}
        env["OLLAMA_HOST"] = f"127.0.0.1:{port}"
        super().__init__([OLLAMA, "serve"], env, port, lambda: answers(f"{self.url}/api/version"))

    def create(self, name, gguf, extra=""):
        recipe = self.folder / "Modelfile"
        recipe.write_text(f"FROM {gguf}\nPARAMETER num_thread 1\n{extra}")
        env = os.environ | self.env
        subprocess.run(
            [OLLAMA, "create", name, "-f", recipe], env=env, check=True, capture_output=True
        )


def qdrant_env(folder):
    """Its model is MiniLM, laid out as its cache, so that it fetches nothing."""
    from huggingface_hub import hf_hub_download

    cache = folder / "cache" / "models--Qdrant--all-MiniLM-L6-v2-onnx"
    (snapshot := cache / "snapshots" / "local").mkdir(parents=True)
    for name in ("config", "tokenizer", "tokenizer_config", "special_tokens_map"):
        source = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"{name}.json", token=False)
        shutil.copy(source, snapshot / f"{name}.json")
    shutil.copy(earlier_model() / "onnx" / "model_quantized.onnx", snapshot / "model.onnx")
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text("local")
    return {
        "HF_HUB_OFFLINE": "1",
        "FASTEMBED_CACHE_PATH": str(folder / "cache"),
        "QDRANT_LOCAL_PATH": str(folder / "data"),
    }


def qdrant_over_http(folder):
    port = free_port()
    env = qdrant_env(folder) | {
        "FASTMCP_SERVER_PORT": str(port),
        "FASTMCP_SERVER_HOST": "127.0.0.1",
    }
    return Server([QDRANT, "--transport", "streamable-http"], env, port)


def llamafile_stand_in(path, before=""):
    """Starts as a llamafile does, and hands over to llama-server. It logs each start."""
    path.write_text(
        f"""MZqFpD='
'
echo "$$ $*" >> '{path}.log'
{before}
skip=; for a; do shift; [ -n "$skip" ] && {{ skip=; continue; }}
  case $a in --server) ;; --gpu) skip=1 ;; *) set -- "$@" "$a" ;; esac; done
exec '{LLAMA_SERVER}' "$@"
"""
    )
    return path


def mosquitto(folder, *lines):
    port, file = free_port(), folder / "mosquitto.conf"
    own = [f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", "max_queued_messages 0"]
    own += ["persistence true", f"persistence_location {folder}/"]
    file.write_text("\n".join([*own, *(lines or ["allow_anonymous true"]), ""]))
    return Server([MOSQUITTO, "-c", file], port=port)


def mongod(folder):
    port = free_port()
    words = ["--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket"]
    server = Server([MONGOD, *words, "--wiredTigerCacheSizeGB", "0.25"], port=port)
    server.url = f"mongodb://127.0.0.1:{port}"
    return server

#!/usr/bin/env python3
"""Install the real components that tests use into .components/. Name some, or none for all."""

import os
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
FOLDER = CHECKOUT / ".components"


def run(what: str, *command: object) -> None:
    if subprocess.call(list(map(str, command)), cwd=CHECKOUT):
        sys.exit(f"Could not install {what}.")


def from_npm(name: str, package: str, *others: str) -> None:
    """Once, and into an empty folder: npm fails when run again over gitnexus's."""
    prefix, wanted = FOLDER / name, " ".join([package, *others])
    if (stamp := prefix / ".installed").exists() and stamp.read_text() == wanted:
        return
    if not shutil.which("npm"):
        sys.exit(f"{package} comes from npm; install Node.js first.")
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir(parents=True)
    flags = ["--no-audit", "--no-fund", "--loglevel=error"]
    run(package, "npm", "install", "--prefix", prefix, *flags, package, *others)
    stamp.write_text(wanted)


def from_conda(name: str, program: str, *packages: str) -> None:
    if (FOLDER / name / "bin" / program).exists():
        return
    if not shutil.which("micromamba"):
        sys.exit(f"{program} comes from conda-forge; install micromamba first.")
    run(name, "micromamba", "create", "-qy", "-p", FOLDER / name, "-c", "conda-forge", *packages)


def from_pypi(name: str, program: str, *packages: str) -> None:
    """In an environment of its own, for those that need an older MCP SDK than the tests do."""
    if not (FOLDER / name / "bin" / program).exists():
        run(name, sys.executable, "-m", "venv", "--clear", FOLDER / name)
        run(name, FOLDER / name / "bin" / "pip", "install", "--quiet", "--prefer-binary", *packages)


def from_debian(program: str, *packages: str) -> None:
    if shutil.which(program):
        return
    if not shutil.which("apt-get") or os.geteuid():
        sys.exit(f"Install {' and '.join(packages)} with your system's package manager.")
    run(program, "apt-get", "update", "-qq")
    run(program, "apt-get", "install", "-qqy", "--no-install-recommends", *packages)


def windows() -> None:
    """CPython and Bash for Windows, Wine, and the wheels for pip to install there.

    Python 3.12 copies files with a call that Wine 8 lacks.
    """
    from_debian("wine", "wine", "wine64")
    for name, package in (("windows", "python=3.11"), ("windows-bash", "m2-bash=5.2")):
        if not (FOLDER / name / "conda-meta" / "history").exists():
            words = ["-p", FOLDER / name, "--platform", "win-64", "-c", "conda-forge"]
            run(f"{package} for Windows", "micromamba", "create", "-qy", *words, package)
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
    wanted = [one for one in project["project"]["dependencies"] if ";" not in one]
    wanted += [*project["build-system"]["requires"], "colorama", "tzdata"]
    target = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "-c", "constraints.txt"]
    run("the wheels for Windows", *pip, *target, "-d", FOLDER / "windows-wheels", *wanted)


def rust() -> None:
    """conda-forge has no rust-analyzer. Debian 12's is of the same release as this compiler."""
    from_conda("rust", "cargo", "rust=1.96", "rust-src=1.96")
    from_debian("/usr/bin/rust-analyzer", "rust-web-analyzer")


def gitnexus() -> None:
    """Its other install scripts download from the web. This one copies a binary that it ships."""
    from_npm("gitnexus", "gitnexus@1.6.3", "--ignore-scripts")
    run("gitnexus", "node", FOLDER / "gitnexus/node_modules/@ladybugdb/core/install.js")


COMPONENTS = {
    "claude-code": partial(from_npm, "claude-code", "@anthropic-ai/claude-code@2.1.358"),
    "codex": partial(from_npm, "codex", "@openai/codex@0.177.3"),
    "opencode": partial(from_npm, "opencode", "opencode-ai@1.18.33"),
    "postgres": partial(from_conda, "postgres", "initdb", "postgresql=18", "pgvector=0.8"),
    "llama": partial(from_conda, "llama", "llama-server", "llama.cpp=9222=cpu*"),
    "server-memory": partial(
        from_npm, "server-memory", "@modelcontextprotocol/server-memory@2026.8.31"
    ),
    "ollama": partial(from_conda, "ollama", "ollama", "ollama=0.24=cpu*"),
    "qdrant": partial(from_pypi, "qdrant", "mcp-server-qdrant", "mcp-server-qdrant==0.8.1"),
    "pyright": partial(from_npm, "pyright", "pyright@1.1.414"),
    "typescript": partial(
        from_npm, "typescript", "typescript-language-server@4.4.1", "typescript@5.9.3"
    ),
    "ccusage": partial(from_npm, "ccusage", "ccusage@20.0.24"),
    "chromium": partial(from_debian, "chromium", "chromium", "fonts-dejavu-core"),
    "gopls": partial(from_conda, "gopls", "gopls", "gopls=0.20", "go-nocgo"),
    "axon": partial(from_pypi, "axon", "axon", "axoniq==1.0.1", "mcp<2"),
    "gitnexus": gitnexus,
    "rust": rust,
    "systemd": partial(from_debian, "systemd-analyze", "systemd"),
    "faketime": partial(from_debian, "faketime", "faketime"),
    "mosquitto": partial(from_conda, "mosquitto", "mosquitto_sub", "mosquitto=2.0"),
    "mongodb": partial(from_conda, "mongodb", "mongod", "mongodb=8"),
    "espeak": partial(from_debian, "espeak-ng", "espeak-ng"),
    "caliber": partial(from_npm, "caliber", "@rely-ai/caliber@1.45.3", "--ignore-scripts"),
    "syncthing": partial(from_conda, "syncthing", "syncthing", "syncthing=2.0"),
    "zsh": partial(from_debian, "zsh", "zsh"),
    "fish": partial(from_debian, "fish", "fish"),
    "windows": windows,
}


def main() -> None:
    for name in sys.argv[1:] or COMPONENTS:
        if name not in COMPONENTS:
            sys.exit(f"Unknown component {name}; there are: {', '.join(COMPONENTS)}.")
        COMPONENTS[name]()


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Set up .venv and run the tests. Arguments go to pytest; --setup-only stops before it."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PYTHON = CHECKOUT / ".venv" / "bin" / "python"


def set_up() -> None:
    import tomllib

    inputs = [
        (CHECKOUT / name).read_text("utf-8") for name in ("pyproject.toml", "constraints.txt")
    ]
    wanted = hashlib.sha256(repr([CHECKOUT, inputs]).encode()).hexdigest()
    stamp = CHECKOUT / ".venv" / ".installed"
    if stamp.exists() and stamp.read_text() == wanted and (CHECKOUT / ".editable").exists():
        return
    print("Setting up .venv", flush=True)
    if not PYTHON.exists() and subprocess.call([sys.executable, "-m", "venv", "--clear", ".venv"]):
        sys.exit("Could not make .venv; on Debian or Ubuntu, install python3-venv.")
    tools = tomllib.loads(inputs[0])["dependency-groups"]["dev"]
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--prefer-binary"]
    if subprocess.call([*pip, "-c", "constraints.txt", "-e", ".", *tools]):
        sys.exit("Could not install the dependencies; check the network and pip's settings.")
    stamp.write_text(wanted)


def main() -> None:
    sys.path.insert(0, str(CHECKOUT))
    from install import ensure_suitable_python

    ensure_suitable_python()
    os.chdir(CHECKOUT)
    set_up()
    if sys.argv[1:] != ["--setup-only"]:
        in_parallel = ["-n", "auto", "--dist", "loadfile"]  # a file's tests share its daemon
        os.execv(PYTHON, [str(PYTHON), "-m", "pytest", *in_parallel, *sys.argv[1:]])


if __name__ == "__main__":
    main()

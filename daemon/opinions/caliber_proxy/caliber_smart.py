"""`caliber-smart`: Caliber through the grounding proxy if that is up, and else as it is."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from claude_hooks.client import rpc, system
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.terminal import run_program

_PREFERRED = (
    "ANTHROPIC_API_KEY",
    "VERTEX_PROJECT_ID",
    "GCP_PROJECT_ID",
)  # Caliber tries these first
_TIMED_OUT = 124


def main() -> None:
    run_program("caliber-smart", _run)


def _run() -> int:
    if log := os.environ.get("CALIBER_SMART_LOG"):  # in the background, one at a time
        if system.take_lock(Path(f"{log}.lock")) is None:
            return 0
        descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(descriptor, stream.fileno())
    if not (program := shutil.which("caliber")):
        raise UserError("caliber is not on the PATH; run `npm install -g @rely-ai/caliber`")
    seconds = os.environ.get("CALIBER_SMART_SECONDS", "").strip()
    if seconds and not seconds.isdecimal():
        raise UserError("CALIBER_SMART_SECONDS must be a whole number")
    with subprocess.Popen([program, *sys.argv[1:]], env=_environment()) as child:
        try:
            return child.wait(int(seconds or 0) or None)
        except subprocess.TimeoutExpired:
            parent = psutil.Process(child.pid)
            for process in [*parent.children(recursive=True), parent]:
                with suppress(psutil.Error):
                    process.kill()
    print(f"caliber-smart: caliber was ended after {seconds} s", file=sys.stderr)
    return _TIMED_OUT


def _environment() -> dict[str, str]:
    env, variables = dict(os.environ), None
    with suppress(UserError):  # it is off
        variables = rpc.call_if_running(State(), "grounding-variables")
    if not variables or not (variables.get("CALIBER_MODEL") or env.get("CALIBER_MODEL")):
        return env
    if (own := Path.home() / ".caliber" / "config.json").exists():
        print(f"caliber-smart: {own} overrules the grounding proxy", file=sys.stderr)
        return env
    models = {name: env[name] for name in variables if name.startswith("CALIBER") and name in env}
    return {name: env[name] for name in env if name not in _PREFERRED} | dict(variables) | models

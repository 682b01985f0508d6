"""The systems and Pythons for which all our dependencies have wheels. The only list of them.

It runs under Python 3.6 and imports nothing of ours, since install.py asks it about any Python.
As a program, it exits 0 if the Python that runs it will do.
"""

import importlib.util
import os
import platform
import re
import sys
import sysconfig
from typing import NamedTuple, Optional, Tuple

Version = Tuple[int, int]
OLDEST_PYTHON = (3, 11)


class System(NamedTuple):
    name: str
    machine: str
    since: Version  # of glibc on Linux
    newest_python: Version


# The first that fits counts.
SYSTEMS = (
    System("Linux", "x86_64", (2, 28), (3, 14)),
    System("Linux", "aarch64", (2, 28), (3, 14)),
    System("macOS", "aarch64", (14, 0), (3, 14)),
    System("macOS", "aarch64", (13, 0), (3, 13)),
    System("macOS", "x86_64", (13, 0), (3, 13)),
    System("Windows", "x86_64", (10, 0), (3, 14)),
)


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def pythons_of(system: System) -> str:
    return f"{dotted(OLDEST_PYTHON)} to {dotted(system.newest_python)}"


def this_machine() -> Tuple[str, str, Version]:
    """Its system's name, its processor, and the version that `System.since` speaks of."""
    name, machine = platform.system(), platform.machine().lower()
    machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(machine, machine)
    if name == "Darwin":
        # A Python that was built for macOS 10 is told "10.16" by every later one.
        kernel = _version_in(platform.release())[0]
        return "macOS", machine, max(_version_in(platform.mac_ver()[0]), (kernel - 9, 0))
    if name == "Windows":  # on Arm it runs an x86-64 Python too
        return name, machine.replace("aarch64", "x86_64"), (10, 0)
    try:
        return name, machine, _version_in(os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (AttributeError, OSError, ValueError):
        return name, machine, (0, 0)


def system_for(name: str, machine: str, version: Version) -> Optional[System]:
    fitting = (one for one in SYSTEMS if (one.name, one.machine) == (name, machine))
    return next((one for one in fitting if version >= one.since), None)


def refusal(name: str, machine: str, version: Version) -> str:
    """The cause and the fix, for a machine that `system_for` does not know."""
    oldest = min((one.since for one in SYSTEMS if one[:2] == (name, machine)), default=None)
    cause = "claude-hooks depends on packages that are not built for"
    if oldest is None:
        return f"{cause} {name} on {machine}; use Linux, macOS or Windows on x86-64 or 64-bit Arm"
    if name == "macOS":
        return f"{cause} macOS {version[0]}; upgrade to macOS {oldest[0]} or later"
    found = f"glibc {dotted(version)}" if any(version) else "musl, which Alpine has"
    return f"{cause} {found}; use a Linux with glibc {dotted(oldest)} or later, such as Debian"


def objection(system: System) -> str:
    """Why the running Python will not do. Empty if it will."""
    if sys.version_info[:2] < OLDEST_PYTHON:
        return "is too old"
    if sys.version_info[:2] > system.newest_python:
        return "is too new for the packages that claude-hooks depends on"
    if platform.python_implementation() != "CPython":
        return "is not CPython"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "is a free-threaded build"
    if sys.maxsize < 2**32 or sysconfig.get_platform() == "win-arm64":
        return f"is not built for {system.machine}"
    if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        return "cannot make a virtual environment"
    return ""


def _version_in(text: str) -> Version:
    found = re.search(r"(\d+)(?:\.(\d+))?", text)
    return (int(found.group(1)), int(found.group(2) or 0)) if found else (0, 0)


if __name__ == "__main__":
    _system = system_for(*this_machine())
    sys.exit(_system is None or bool(objection(_system)))

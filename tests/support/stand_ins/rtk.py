"""A stand-in for rtk, which no package source that CI can use has."""

import os

FAKE = """#!/bin/sh
[ "$1" = --version ] && exec echo "rtk {version}"
printf '%s\\n' "${{REWRITE:-rtk $2}}"; sleep "${{DELAY:-0}}"; exit "${{CODE:-0}}"
"""


def session_with_rtk(user, version="0.30.1", **env):
    program = user.folder("bin") / "rtk"
    program.write_text(FAKE.format(version=version))
    program.chmod(0o755)
    user.use(rtk={"enabled": True}, safety_scan={"enabled": True})
    return user.session(user.repository(), PATH=f"{program.parent}:{os.environ['PATH']}", **env)

"""A stand-in for systemctl, launchctl and schtasks."""

import shlex


def fake_manager(user, program, script=""):
    """Logs its calls, and starts the daemon as a manager would."""
    daemon = shlex.join([str(user.programs / "claude-hooks-daemon"), "--service", str(user.state)])
    path, log = user.folder("bin") / program, user.home / "calls"
    path.write_text(
        f"""#!/bin/sh
echo "$*" >> '{log}'
{script}
case "$*" in *start*|*/run*) MANAGED=1 {daemon} </dev/null >/dev/null 2>&1 & esac
"""
    )
    path.chmod(0o755)
    user.env["PATH"] = f"{path.parent}:{user.env['PATH']}"
    return log

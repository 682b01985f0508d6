import os
import shutil
import subprocess

import pytest

from tests.conftest import in_full_run

# Each prints what its shell would offer for the line in $LINE.
DRIVERS = {
    "bash": """eval "$(claude-hooks completion bash)"; COMP_LINE=$LINE; COMP_POINT=${#LINE}
        [[ $(complete -p "${LINE%% *}") =~ -F\\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" "${LINE%% *}"
        printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """zmodload zsh/zpty; zpty z zsh -fi; zpty -w z 'bindkey -e'
        zpty -w z 'PS1=; autoload -Uz compinit; compinit -uD; eval "$(claude-hooks completion zsh)"'
        zpty -w z 'compadd() { local -a m; builtin compadd -O m "$@"; print -l -- $m >>found }'
        zpty -w z "$LINE"$'\\t\\x01exit; '; zpty -r z >/dev/null; cat found""",
    "fish": 'claude-hooks completion fish | source; complete -C "$LINE"',
}


def offers(user, folder, shell, line):
    env = user.env | {"LINE": line, "PATH": f"{user.programs}:{os.environ['PATH']}"}
    command = [shell, "-c", DRIVERS[shell]]
    said = subprocess.check_output(command, env=env, cwd=folder, text=True, timeout=60)
    return [row.split()[0] for row in said.splitlines() if row.strip()]  # fish adds descriptions


@pytest.mark.parametrize("shell", DRIVERS)
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("claude-hooks mem", "memory"),
        ("claude-hooks memory ", "search"),
        ("claude-hooks memory search --js", "--json"),
        ("claude-hooks config get memory.rec", "memory.recall_k"),
        ("claude-hooks-daemon-ctl res", "restart"),
    ],
)
def test_each_shell_completes(request, shared, project, shell, line, offered):
    if shell != "bash":
        in_full_run(request, shutil.which(shell), shell)
    found = offers(shared, project, shell, line)
    assert offered in found and "status" not in found


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("claude-hooks memory fo", ["forget"]),
        ("claude-hooks memory add --kind x --gl", ["--global"]),
        ("claude-hooks config set memory.recall_ki", ["memory.recall_kinds"]),
        ("claude-hooks enable git_h", ["git_hook"]),
        ("claude-hooks install --service l", ["launchd"]),
        ("claude-hooks-daemon-ctl st", ["status", "start", "stop"]),
        ("claude-hooks-models p", ["pull"]),
    ],
)
def test_only_what_fits_is_offered(shared, project, line, offered):
    assert offers(shared, project, "bash", line) == offered

import os
import shutil
import subprocess

import pytest

from tests.conftest import in_full_run

# Each prints what its shell would offer for the line in $LINE.
DRIVERS = {
    "bash": """eval "$(claude-hooks completion bash)"; read -ra COMP_WORDS <<<"$LINE"
        [[ $LINE == *' ' ]] && COMP_WORDS+=(''); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _claude_hooks; printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """zmodload zsh/zpty; zpty z zsh -fi; zpty -w z 'bindkey -e'
        zpty -w z 'PS1=; autoload -Uz compinit; compinit -uD; eval "$(claude-hooks completion zsh)"'
        zpty -w z 'compadd() { local -a m; builtin compadd -O m "$@"; print -l -- $m >>found }'
        zpty -w z "$LINE"$'\\t\\x01exit; '; zpty -r z >/dev/null; cat found""",
    "fish": 'claude-hooks completion fish | source; complete -C "$LINE"',
}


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
    env = shared.env | {"LINE": line, "PATH": f"{shared.programs}:{os.environ['PATH']}"}
    said = subprocess.check_output([shell, "-c", DRIVERS[shell]], env=env, cwd=project, timeout=60)
    assert offered in said.decode().split() and "status" not in said.decode().split()

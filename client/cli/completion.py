"""Shell completion. The scripts ask the command line's own parser, so they never go stale."""

import argparse

_BASH = """\
_claude_hooks() {
  local IFS=$'\\n'
  COMPREPLY=($(claude-hooks --complete "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null))
}
complete -o default -F _claude_hooks claude-hooks claude-hooks-models claude-hooks-daemon-ctl
"""
SCRIPTS = {
    "bash": _BASH,
    "zsh": f"autoload -Uz bashcompinit && bashcompinit\n{_BASH}".replace(
        ":0:COMP_CWORD+1", ":0:$((COMP_CWORD+1))"
    ),
    "fish": """\
for name in claude-hooks claude-hooks-models claude-hooks-daemon-ctl
  complete -c $name -a '(claude-hooks --complete (commandline -opc) (commandline -ct)"")'
end
""",
}


def candidates(
    parser: argparse.ArgumentParser, words: list[str], values: dict[str, list[str]]
) -> list[str]:
    """For the last of `words`. `values` has those of a command's first argument, by command."""
    *before, partial = words or [""]
    for word in before:
        parser = _verbs(parser).get(word, parser)
    options = {flag: one for one in parser._actions for flag in one.option_strings}
    if before and before[-1] in options and options[before[-1]].nargs != 0:
        found = list(options[before[-1]].choices or ())
    elif partial.startswith("-"):
        found = [flag for flag, one in options.items() if one.help != argparse.SUPPRESS]
    else:
        found = list(_verbs(parser)) or values.get(" ".join(before), [])
    return [one for one in found if one.startswith(partial)]


def _verbs(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = (one for one in parser._actions if isinstance(one, argparse._SubParsersAction))
    return {name: verb for group in groups for name, verb in group.choices.items()}

"""The `claude-hooks` command."""


def main() -> None:
    # Imported here so that `claude-hook`, which shares this package, does not pay for it.
    from claude_hooks.client.cli.commands import run
    from claude_hooks.client.terminal import run_program

    run_program("claude-hooks", run)

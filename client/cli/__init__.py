"""The `claude-hooks` command."""


def main() -> None:
    # Imported here so that `claude-hook`, which shares this package, does not pay for it.
    from .commands import run
    from .terminal import run_program

    run_program("claude-hooks", run)

"""Showing results, progress and errors to a person or a pipe."""

import getpass
import json
import os
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.rpc import Message

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, end: str = "\n") -> None:
    """Stored text must not drive the terminal, so control characters are shown as escapes."""
    print(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text), end=end)


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2, ensure_ascii=False))


def confirm(question: str, *, default: bool) -> bool:
    answer = input(f"{question} [{'Y/n' if default else 'y/N'}] ").strip().lower()
    return answer in ("y", "yes") if answer else default


def run_program(name: str, body: Callable[[], int]) -> NoReturn:
    """The boundary of every command: an error is one line, never a traceback."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if sys.stdin:
        sys.stdin.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        code = body()
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except (UserError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        code = 1
    except (KeyboardInterrupt, EOFError):
        code = 130
    sys.exit(code)


def _open_in_browser(url: str) -> None:
    """Not where there is no screen, since a text browser would take the terminal."""
    import webbrowser

    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        webbrowser.open(url)


class Display:
    """Shows the messages of a running command: a bar on a terminal, else a line each quarter."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._last_step: tuple[str, int] | None = None

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def __call__(self, message: Message) -> str | None:
        if "line" in message:
            say(message["line"])
        elif "text" in message:
            say(message["text"], end="")
            sys.stdout.flush()
        elif "note" in message:
            self.__exit__()
            print(_CONTROL.sub("?", message["note"]), file=sys.stderr)
        elif "progress" in message:
            self._progress(*message["progress"])
        elif "open" in message and sys.stdout.isatty():
            _open_in_browser(message["open"])
        elif "ask" in message:
            return self._ask(_CONTROL.sub("?", message["ask"]), message["secret"])
        elif "edit" in message:
            from claude_hooks.client.editor import edited

            return edited(message["edit"])
        return None

    def _ask(self, question: str, secret: bool) -> str | None:
        self.__exit__()
        sys.stdout.flush()
        if secret and sys.stdin.isatty():
            return getpass.getpass(question)
        print(question, end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        return line.rstrip("\r\n") if line else None

    def _progress(self, label: str, done: int, total: int | None) -> None:
        if not sys.stderr.isatty():
            step = 4 * done // total if total else done // 10_000
            if step and (label, step) != self._last_step:
                print(f"{label}: {f'{25 * step}%' if total else done}", file=sys.stderr)
            self._last_step = (label, step)
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task(label)
            self._bar.start()
        shown = label if total else f"{label} ({done})"
        self._bar.update(self._bar.task_ids[0], description=shown, completed=done, total=total)

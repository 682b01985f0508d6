"""What the code graph adds to the daemon."""

import importlib.util
import shlex
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterator

from claude_hooks.daemon.code.code_graph import commands, refresh
from claude_hooks.daemon.code.code_graph.in_use import has_code
from claude_hooks.daemon.core.commands import Command, Report, Tool, never
from claude_hooks.daemon.core.feature import Check, Hook, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.hosts.events import SessionStart, Stop, UserPromptSubmit

_GRAMMARS = ("javascript", "typescript", "go", "rust", "java", "ruby")
_TOOL_PARAMETERS: dict[Callable[..., Awaitable[Report]], tuple[str, ...]] = {
    commands.build: (),
    commands.info: (),
    commands.lookup: ("pattern",),
    commands.impact: ("symbol", "max_depth"),
    commands.changes: ("base", "max_depth", "include_untracked"),
    commands.trace: ("entrypoint", "max_depth", "max_nodes"),
    commands.mermaid: ("center", "depth", "top_n"),
    commands.clusters: (),
}


def _checks(host: Host) -> Iterator[Check]:
    missing = [one for one in _GRAMMARS if not importlib.util.find_spec(f"tree_sitter_{one}")]
    if missing:
        yield Check("code_graph", f"no grammar for {', '.join(missing)}", "run the installer again")
    elif not shutil.which("git"):
        yield Check("code_graph", "idle, since git is not on the PATH")
    else:
        files = list(host.state.root.glob("graphs/*/*.db"))
        megabytes = sum(one.stat().st_size for one in files) / 1e6
        install = shlex.join([sys.executable, "-m", "pip", "install", "networkx"])
        advice = (
            f"; for better clusters, run {install}"
            if not importlib.util.find_spec("networkx")
            else ""
        )
        yield Check("code_graph", f"graphs of work trees: {len(files)}, {megabytes:.1f} MB{advice}")


PARTS = Parts(
    everyday={"graph": "Ask who calls what, and what a change reaches."},
    hooks=[
        Hook(SessionStart, refresh.at_start),
        Hook(UserPromptSubmit, refresh.at_prompt),
        Hook(Stop, refresh.at_stop, later=True),
    ],
    commands=[
        Command(
            f"graph {function.__name__}",
            function,
            tool=Tool(
                f"code_graph_{function.__name__}",
                (*parameters, "root=project"),
                in_use=never if function is commands.build else has_code,  # the others build it
            ),
        )
        for function, parameters in _TOOL_PARAMETERS.items()
    ],
    command_groups={"graph": "Ask who calls what, and what a change reaches."},
    stop=refresh.stop,
    checks=_checks,
)

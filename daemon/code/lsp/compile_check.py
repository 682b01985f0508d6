"""One of a project's compile checks, run in the background."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from claude_hooks.daemon.code.diagnostics import Diagnostic, line_of, source_text
from claude_hooks.daemon.code.index.stamps import stamp_of
from claude_hooks.daemon.code.lsp import compiler_output
from claude_hooks.daemon.code.lsp.project import suffix_of
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.providers.child import run_to_end
from claude_hooks.providers.errors import ProviderError, RefusedError

_TYPESCRIPT = ("ts", "tsx", "mts", "cts")
_SUFFIXES = {
    "python": ("py", "pyi"),
    "py": ("py", "pyi"),
    "rust": ("rs",),
    "typescript": _TYPESCRIPT,
    "ts": _TYPESCRIPT,
    "javascript": ("js", "jsx", "mjs", "cjs"),
}
_LAUNCHERS = ("npx", "pnpm", "yarn", "uv", "poetry", "run", "exec", "python", "python3")


def is_set_off(key: str, path: Path) -> bool:
    """A command's key is an extension, a language, or "*"."""
    key = suffix_of(key)
    return key == "*" or suffix_of(path.name) in _SUFFIXES.get(key, (key,))


class CompileCheck:
    def __init__(self, runtime: Runtime, root: str, command: list[str]) -> None:
        self.root, self.command = root, command
        words = [Path(word).stem for word in command if word[:1] != "-"]
        self.name = next((word for word in words if word not in _LAUNCHERS), command[0])
        self.last: list[Diagnostic] | None = None  # of the last run that no edit overtook
        self._runtime = runtime
        self._edits, self._edits_checked = 0, -1
        self._stamps: dict[str, str] = {}

    def note_edit(self) -> None:
        self._edits += 1

    @property
    def is_overtaken(self) -> bool:
        """Whether a command has changed a file of which the last run spoke."""
        return any(stamp_of(path) != stamp for path, stamp in self._stamps.items())

    def current(self) -> list[Diagnostic] | None:
        return self.last if self._edits == self._edits_checked and not self.is_overtaken else None

    async def run(self, env: Mapping[str, str], seconds: float) -> str:
        """Returns why it failed, if it did."""
        edits, key = self._edits, f"lsp.{self.name}.{file_name(self.root)}"
        try:
            status, output = await run_to_end(self.command, seconds, env, Path(self.root))
            found, stamps = await asyncio.to_thread(self._read, output)
            if status and not found:
                raise RefusedError(output.strip()[-200:] or f"exit status {status}")
        except ProviderError as error:
            message = f"The compile check in {self.root} failed: {error}"
            fix = f"see that `{' '.join(self.command)}` works there"
            self._runtime.problems.report(key, message, fix, incident=True)
            self._stamps, self._edits_checked = {}, -1
            return f"{self.name} failed: {error}"
        if edits == self._edits:
            self.last, self._stamps, self._edits_checked = found, stamps, edits
        self._runtime.problems.clear(key)
        return ""

    def _read(self, output: str) -> tuple[list[Diagnostic], dict[str, str]]:
        found = compiler_output.parse(output, self.root, self.name)
        stamps = {path: stamp_of(path) for path in {one.file for one in found}}
        lines = {path: (source_text(Path(path)) or "").split("\n") for path in stamps}
        return [replace(one, text=line_of(lines[one.file], one.line)) for one in found], stamps

"""The team's file in one checkout, as people's editors and git leave it. Blocks."""

import codecs
import json
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.memory.sources.team import file_format
from claude_hooks.daemon.memory.sources.team.file_format import ConflictError, Contents

FILE = ".claude-hooks/team.md"
_MOST_BYTES = 2 << 20


class TeamFile:
    def __init__(self, folder: str) -> None:
        self.path = Path(folder, FILE)

    def text(self) -> str:
        """Empty if there is no file."""
        path = self.path
        # Even within the tree, a link could lead to an ignored file of secrets, or into .git.
        for link in filter(Path.is_symlink, (path.parent, path)):
            raise UserError(f"{link} is a link, which is not followed; put the real thing there")
        try:
            if not path.exists():
                return ""
            if not path.is_file():
                raise UserError(f"{path} is not a file; move it away")
            self._check_size(path.stat().st_size)
            return read_text(path)
        except OSError as error:
            raise UserError(f"{path} cannot be read ({error.strerror}); mend that") from None

    def read(self) -> tuple[str, Contents]:
        try:
            return (text := self.text()), file_format.read(text)
        except ConflictError as line:
            raise UserError(
                f"{self.path} has a merge conflict at line {line}; keep the entries of both sides,"
                " and delete git's marker lines"
            ) from None

    def write(self, text: str) -> None:
        """With the line endings and mark that it had. UTF-16 becomes UTF-8, which git can merge."""
        try:
            before = self.path.read_bytes() if self.path.exists() else None
            old = before or b""
            old_text = old.decode(json.detect_encoding(old), "replace")
            if 2 * old_text.count("\r\n") > old_text.count("\n"):
                text = text.replace("\n", "\r\n")
            data = text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")
            self._check_size(len(data))
            self.path.parent.mkdir(exist_ok=True)
            write_atomically(self.path, data)
            if before is None:
                self.path.chmod(0o644)
        except OSError as error:
            raise UserError(
                f"{self.path} cannot be written ({error.strerror}); mend that"
            ) from None

    def _check_size(self, size: int) -> None:
        if size > _MOST_BYTES:
            raise UserError(f"{self.path} may have 2 MiB at most; remove some of its entries")


def main_checkout(folder: str) -> str:
    """The one of which it is a worktree, or else itself.

    Any folder can claim to be a worktree, so the repository must name it too.
    """
    repository = find_repository(folder)
    if repository and repository.own.resolve().parent == repository.common / "worktrees":
        with suppress(OSError, ValueError):
            named = repository.own / (repository.own / "gitdir").read_text().strip()
            if named.resolve() == Path(folder, ".git"):
                return str(repository.main_top)
    return folder

"""Marking citations in prose only, since a client may write the rest into files."""

import re

from claude_hooks.daemon.opinions.agent.workspace import Workspace


class Marker:
    """It is given an answer whole, or in pieces."""

    def __init__(self, workspace: Workspace, *, is_off: bool) -> None:
        self._workspace, self._is_off, self._in_fence = workspace, is_off, False

    async def marked(self, text: str) -> str:
        pieces = []
        for piece in re.split(r"""(?m)(^[ \t]*```.*|^[\[{]\s*(?:["{]|$))""", text):
            if piece.lstrip(" \t").startswith("```"):
                self._in_fence = not self._in_fence
            elif not self._in_fence and re.fullmatch(r"""[\[{]\s*["{]?""", piece):  # JSON begins
                self._is_off = True
            is_prose = not self._is_off and not self._in_fence
            pieces.append((await self._workspace.checked(piece)).text if is_prose else piece)
        return "".join(pieces)

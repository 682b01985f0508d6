"""A block of our own in a file of the user's, such as CLAUDE.md."""

import json
import re
from difflib import unified_diff
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically


def write(path: Path, name: str, body: str) -> bool:
    """An empty body removes the block. Nothing outside it changes. Returns whether the file did."""
    text, new, encoding = _versions(path, name, body)
    if text and not new and not path.is_symlink():  # it held only our block
        path.unlink()
    elif new != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, new.encode(encoding))
    return new != text


def diff(path: Path, name: str, body: str) -> str:
    """What `write` would change."""
    before, after, _ = _versions(path, name, body)
    return "\n".join(
        unified_diff(before.splitlines(), after.splitlines(), str(path), str(path), lineterm="")
    )


def is_in(path: Path, name: str) -> bool:
    try:
        return path.is_file() and _opening(name) in read_text(path, "replace")
    except OSError:
        return False


def _opening(name: str) -> str:
    return f"<!-- claude-hooks:{name} -->"


def _versions(path: Path, name: str, body: str) -> tuple[str, str, str]:
    data = path.read_bytes() if path.exists() else b""
    if data:
        read_text(path)  # names the line if it is in some other encoding
    encoding = json.detect_encoding(data).replace(
        "utf-8-sig", "utf-8"
    )  # so that a mark stays as it is
    text = data.decode(encoding)
    newline = "\r\n" if "\r\n" in text else "\n"
    opening, closing = _opening(name), f"<!-- /claude-hooks:{name} -->"
    block = f"{opening}\n{body.strip()}\n{closing}\n".replace("\n", newline) if body else ""
    found = re.search(f"(?s){re.escape(opening)}.*?{re.escape(closing)}(?:\r?\n)?", text)
    if not text.count(opening) == text.count(closing) == bool(found):
        raise UserError(f"{path} has unpaired or repeated {opening} lines; remove them")
    if found:
        before = text[: found.start()]
        spaced = not block and before.endswith(newline * 2)
        new = (before.removesuffix(newline) if spaced else before) + block + text[found.end() :]
    else:
        gap = newline * (2 - text.endswith("\n")) if text and block else ""
        new = text + gap + block
    return text, new, encoding

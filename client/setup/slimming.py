"""Making a newly built environment small."""

import filecmp
import os
import shutil
from contextlib import suppress
from pathlib import Path

# Which pip brings along and nothing here loads. Without hf_xet, the hub's client uses plain HTTPS.
UNUSED_PACKAGES = ("setuptools", "hf_xet")
_UNUSED_FOLDERS = ("numpy/**/tests", "onnxruntime/transformers", "**/__pycache__")


def drop_unused(environment: Path) -> None:
    """Python compiles again what is really imported, which is a small part."""
    for packages in environment.glob("[Ll]ib/**/site-packages"):
        for pattern in _UNUSED_FOLDERS:
            for folder in list(packages.glob(pattern)):
                shutil.rmtree(folder, ignore_errors=True)
        # The library for C programs. The Python module holds a copy of its own.
        for library in packages.glob("onnxruntime/capi/libonnxruntime.so*"):
            library.unlink()


def share(environment: Path, earlier: Path) -> None:
    """Makes each file that both have a hard link, so that either can still be deleted."""
    for path in list(environment.rglob("*")):
        inner = path.relative_to(environment)
        # A daemon takes any change to our own package's files, a new link too, for an upgrade.
        if any(part.startswith("claude_hooks") for part in inner.parts) or len(inner.parts) == 1:
            continue
        twin, link = earlier / inner, path.with_name(f".{path.name}.shared")
        with suppress(OSError):  # there is no twin, or the file system has no hard links
            is_plain = path.is_file() and not path.is_symlink() and not twin.is_symlink()
            if is_plain and filecmp.cmp(path, twin, shallow=False):
                os.link(twin, link)
                link.replace(path)

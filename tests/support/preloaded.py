"""What the fork server holds, so that no process which it makes has to import it again."""

import gc
import importlib
from contextlib import suppress

from claude_hooks.providers.lazy_regex import LazyRegex
from tests.support.isolation import CHECKOUT

for library in ("onnxruntime", "tokenizers", "sqlite_vec"):
    importlib.import_module(library)
for folder in ("client", "providers", "daemon"):
    for path in sorted((CHECKOUT / folder).rglob("[!_]*.py")):
        with suppress(AssertionError):  # it is for Windows
            parts = path.relative_to(CHECKOUT).with_suffix("").parts
            importlib.import_module(".".join(["claude_hooks", *parts]))
for pattern in [one for one in gc.get_objects() if isinstance(one, LazyRegex)]:
    for method in ("match", "fullmatch", "search", "sub", "findall", "finditer", "split"):
        getattr(pattern, method)
gc.freeze()

"""One module for each family of languages, with `read` and `locate`."""

import importlib
from functools import cache
from typing import Protocol, cast

from claude_hooks.daemon.code.index.facts import FileFacts
from claude_hooks.daemon.code.index.languages import Language
from claude_hooks.daemon.code.index.layout import Layout


class LanguageReader(Protocol):
    def read(self, source: bytes, path: str) -> FileFacts:
        """Raises SkippedError."""

    def locate(self, spelling: str, importer: str, layout: Layout) -> str | None:
        """The project's module that an import names, if any."""


@cache
def reader_for(language: Language) -> LanguageReader:
    """Imported on use, so that a project pays only for the grammars of its own languages."""
    return cast(LanguageReader, importlib.import_module(f".{language.family}", __name__))

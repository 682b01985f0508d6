"""The languages of the code graph, and how each divides a project into modules."""

import posixpath

from msgspec import Struct


class Language(Struct, frozen=True):
    name: str
    family: str  # languages that can call each other share a reader
    module_is: str = "file"  # or "folder", or "project"
    folder_files: tuple[str, ...] = ()  # stems that stand for their folder
    implicit_self: bool = False  # a bare name in a method can be a member of its class
    open_classes: bool = False  # methods can be added from other files

    def module_of(self, path: str) -> str:
        folder, stem = posixpath.split(posixpath.splitext(path)[0])
        if self.module_is == "project":
            return ""
        is_folder = self.module_is == "folder" or stem in self.folder_files
        return folder if is_folder else posixpath.join(folder, stem)


_JAVASCRIPT = Language("javascript", "javascript", folder_files=("index",))
_TYPESCRIPT = Language("typescript", "javascript", folder_files=("index",))
_BY_SUFFIX = {
    "py": Language("python", "python", folder_files=("__init__",)),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), _JAVASCRIPT),
    **dict.fromkeys(("ts", "tsx", "mts", "cts"), _TYPESCRIPT),
    "go": Language("go", "go", "folder", open_classes=True),
    "rs": Language("rust", "rust", folder_files=("mod", "lib", "main"), open_classes=True),
    "java": Language("java", "java", "folder", implicit_self=True),
    "rb": Language("ruby", "ruby", "project", implicit_self=True, open_classes=True),
}
SUFFIXES = tuple(_BY_SUFFIX)


def is_source(path: str) -> bool:
    _, dot, suffix = path.rpartition(".")
    return bool(dot) and suffix.lower() in _BY_SUFFIX


def language_of(path: str) -> Language:
    return _BY_SUFFIX[path.rpartition(".")[2].lower()]

"""The todos of each project as last read, which one feature fills and another publishes."""

import msgspec

from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime


class Todo(msgspec.Struct, frozen=True):
    id: str
    description: str
    priority: str
    status: str
    session: str = ""  # the one whose task it mirrors


class Todos(Recent[str, list[Todo]]):
    """By the project's name in lower case, the most pressing first."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()

    def in_progress(self, project: str) -> Todo | None:
        return next((t for t in self.get(project.lower(), ()) if t.status == "in_progress"), None)

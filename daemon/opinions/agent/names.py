"""The tools' names, which configs can import at no cost."""

from typing import Literal, get_args

ToolName = Literal[
    "survey_project", "list_files", "glob", "grep", "read_file", "lookup_symbol", "recall_memory"
]
ALL_TOOLS: tuple[ToolName, ...] = get_args(ToolName)

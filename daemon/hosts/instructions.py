"""The files that Claude Code reads as instructions, or as its own memory."""

from claude_hooks.providers.lazy_regex import lazy_regex

_PATH = lazy_regex(
    r"(?:^|/)(?:(?:CLAUDE|AGENTS)(?:\.local)?|SKILL|\.claude/(?:rules|agents|commands)/.*"
    r"|memory/[^/]*)\.md$"
)


def is_instruction_file(path: str) -> bool:
    return path.endswith(".md") and _PATH.search(path.replace("\\", "/")) is not None

"""A memory's text as a tree of plain nodes, from which the page builds elements. Pure.

No HTML is made, here or on the page, so stored text cannot become markup.
"""

import re
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from claude_hooks.providers.memory.text import sections_of

Json = dict[str, Any]
Node = str | Json  # some text, or {"tag", "children"} with perhaps "href" or "start"

_DEEPEST = 40  # well short of where the parser would begin to drop text
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)


class _TooDeepError(Exception):
    pass


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        """Any other link stays as it was written."""
        return bool(_WEB_ADDRESS.match(url))


def document_of(text: str) -> list[Json]:
    """A task's parts are parsed one by one, so an open fence in one cannot swallow the next."""
    if (task := sections_of(text)) is None:
        return [_part("note", "", tree_of(text))]
    parts = [
        _part("prompt", "Prompt", tree_of(task.prompt)),
        _part("result", "Result", tree_of(task.result)),
        _part("findings", "Findings", _list_of([tree_of(one) for one in task.findings])),
    ]
    for step in task.steps:
        role, opening = ("step", "Earlier") if step.held else ("overturned", "Did not hold")
        parts.append(_part(role, f"{opening}: {step.asked}", tree_of(step.outcome)))
    details = _list_of([[_element("code", _unquoted(one))] for one in task.details])
    parts.append(_part("details", "Commands, files and errors", details))
    return [part for part in parts if part["nodes"]]


def tree_of(text: str) -> list[Node]:
    try:
        return _nodes_of(_parser().parse(text))
    except _TooDeepError:
        return [_element("pre", text)]


@cache
def _parser() -> MarkdownIt:
    """Without the rules that would hide or change a part of what someone pasted."""
    parser = _Parser("js-default", {"html": False, "linkify": False, "typographer": False})
    return parser.disable(["reference", "lheading", "entity", "image"])


def _nodes_of(tokens: list[Token]) -> list[Node]:
    open_lists: list[list[Node]] = [[]]
    for token in tokens:
        if token.level > _DEEPEST or len(open_lists) > _DEEPEST:
            raise _TooDeepError
        if token.hidden:  # the paragraphs of a tight list
            continue
        if token.tag in ("em", "strong") and token.markup.startswith("_"):
            open_lists[-1].append(token.markup)  # far more often __init__ than emphasis
        elif token.nesting == 1:
            kept = {name: value for name, value in token.attrs.items() if name in ("href", "start")}
            children: list[Node] = []
            open_lists[-1].append({"tag": token.tag, "children": children, **kept})
            open_lists.append(children)
        elif token.nesting == -1:
            open_lists.pop()
        else:
            open_lists[-1] += _leaves_of(token)
    return open_lists[0]


def _leaves_of(token: Token) -> list[Node]:
    match token.type:
        case "inline":
            return _nodes_of(token.children or [])
        case "fence" | "code_block":
            return [_element("pre", token.content.removesuffix("\n"))]
        case "code_inline":
            return [_element("code", token.content)]
        case "softbreak" | "hardbreak":  # a pasted log or list keeps its lines
            return [_element("br")]
        case "hr":
            return [_element("hr")]
    return [token.content] if token.content else []


def _part(role: str, heading: str, nodes: list[Node]) -> Json:
    return {"role": role, "heading": heading, "nodes": nodes}


def _element(tag: str, *children: Node) -> Json:
    return {"tag": tag, "children": list(children)}


def _list_of(items: list[list[Node]]) -> list[Node]:
    return [_element("ul", *(_element("li", *item) for item in items))] if items else []


def _unquoted(line: str) -> str:
    return line[1:-1] if line.startswith("`") and line.endswith("`") else line

"""A reply as plain sentences, without its markup and the words around what it has to say."""

import re

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences

_LONGEST_KEPT_CODE = 120
_SHORTEST_TELLING_BYTES = 24  # "Done." and "All set!" are shorter in any language
_LONGEST_LEAD_IN = 70

_CODE_BLOCK = lazy_regex(r"(?ms)^ *```[^\n]*\n(.*?)(?:^ *```|\Z)")
_TABLE_HEAD = lazy_regex(r"(?m)^ *\|.*\n *\|[ :|-]+$")
_ORNAMENT = lazy_regex(r"(?m)^.*[─━═]{5}.*$|^ *[-*_=]{3,} *$|\*\*|[✅✓✔🎉]\ufe0f? ?")
_NO_REPLY = "No response requested."  # Claude Code's own words, after an interruption
_LINE_MARK = lazy_regex(r"^(?:#+|[-*•>]) +")
_CHECKS = r"(?:tests?|checks?|lint(?:ing|er)?|build|typecheck|compiles?|vet)"
_WENT_WELL = r"(?:pass\w*|clean\w*|green|succe\w+|compiles?)"
# English only. In other languages a pleasantry is known by being short, or by its colon.
_PLEASANTRY = lazy_regex(
    r"(?:(?:perfect|great|excellent|good|done|ok(?:ay)?)\W+)?"
    r"(?:here(?:'s| is| are) (?:a |the |my |what)|(?:now )?(?:i have|i've got) (?:a|the|all|every)"
    r"|let me\b|(?:you're|you are) (?:absolutely )?right\W*$"
    r"|(?:good|great) (?:question|catch)\W*$"
    r"|(?:want|would you like) me\b|shall i\b"
    rf"|(?:all|both|everything|clean|the|{_CHECKS})\b(?=.{{0,70}}$)"
    rf"(?!.*\b(?:because|but|with|after|since|fail\w*)\b)(?=.*{_WENT_WELL}\W*$)"
    r"|(?:all|the) (?:\w+ )?(?:changes|fixes|implementation) (?:are|is|have been) \w+\W*$)",
    re.IGNORECASE,
)
_GENERIC_HEADING = lazy_regex(
    r"(?:summary|changes|what (?:was|i) \w+|implementation|context|overview|verification)"
    r"(?: (?:of changes|made|summary|complete))?\W*$",
    re.IGNORECASE,
)


def sentences_in(text: str) -> list[str]:
    """Joined by spaces they read as one line. A list's items and a table's rows each make one."""
    text = _CODE_BLOCK.sub(_short_code, text.replace(_NO_REPLY, ""))
    text = _ORNAMENT.sub("", _TABLE_HEAD.sub("", text))
    sentences: list[str] = []
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.startswith("|"):
            line = ": ".join(filter(None, map(str.strip, line.split("|"))))
        is_heading = line.startswith("#")
        line = " ".join(_LINE_MARK.sub("", line).split())
        if line[-1:].isalnum() or line.endswith(("`", ")")):
            line += ":" if is_heading else ";"
        sentences += filter(None, split_sentences(line, numbered=True))
    if sentences:
        sentences[-1] = sentences[-1].removesuffix(";")
    return sentences


def telling(sentences: list[str]) -> list[str]:
    """Those of a reply that say something. It may have none."""
    kept: list[str] = []
    for sentence in sentences:
        is_opening = not kept
        is_lead_in = sentence.endswith((":", "：")) and len(sentence) <= _LONGEST_LEAD_IN
        is_slight = len(sentence.encode()) < _SHORTEST_TELLING_BYTES and not _is_specific(sentence)
        if len(sentence) < 120 and (
            _PLEASANTRY.match(sentence) or _GENERIC_HEADING.match(sentence)
        ):
            continue
        if not (is_opening and (is_slight or (is_lead_in and not _is_specific(sentence)))):
            kept.append(sentence)
    return kept


def _is_specific(sentence: str) -> bool:
    return re.search(r"[`\d_/]|\w\.\w|^(?:Yes|No)\b", sentence) is not None


def _short_code(block: re.Match[str]) -> str:
    code = " ".join(block[1].split())
    return f"`{code}`" if 0 < len(code) <= _LONGEST_KEPT_CODE else ""

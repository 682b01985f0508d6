"""Which parts of a prompt were pasted rather than typed. Pure.

Claude Code marks some pastes, and not others. Where it has not, doubt goes against "typed":
a rule that is missed is still recalled, while a false one is given to every later session.
"""

import re
from collections.abc import Sequence

from claude_hooks.daemon.hosts.segment import Role, Utterance
from claude_hooks.providers.lazy_regex import lazy_regex

Span = tuple[int, int]

# Claude Code itself takes more than this, arriving at once, for a paste.
_MOST_TYPED_CHARS = 800
_MOST_TYPED_PARAGRAPHS = 3
_LONGEST_REQUEST = 300
_OPENING_TAG = lazy_regex(r'(?<!`)<pasted_content((?: id="[^"\n]{0,40}")?)>\n?')
_CLOSING_TAG = lazy_regex(r'\n?(?<!`)</pasted_content(?: id="[^"\n]{0,40}")?>')
_SET_APART = lazy_regex(
    r'(?ms)```.*?(?:```|\Z)|""".*?"""|^>[^\n]*'
    # Lines of a log.
    r"|^\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} +\d\d? \d\d:\d\d"
    r"|(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b)[^\n]*"
)
_DOCUMENT = (
    r"(?:articles?|posts?|blog|essay|newsletter|logs?|output|trace(?:back)?|tickets?|issue|e-?mail"
    r"|messages?|thread|transcript|comments?|review|report|docs?|document|page|text|readme|paste"
    r"|snippet|excerpt|notes|chat|tweet)"
)
_READING = r"(?:summari[sz]e|tl;?dr|translate|proofread|explain|review|analy[sz]e|read|triage)"
_HANDING_OVER = lazy_regex(
    rf"(?i)(?:\b(?:this|these|that|following|here(?:['’]s| is| are))(?: [\w'-]+){{0,3}} {_DOCUMENT}"
    rf"|\b{_DOCUMENT} (?:below|says|reads)|\b{_READING} (?:this|these|the following)"
    r"|\b(?:wrote|writes|said|posted|sent (?:me|us)|(?:found|saw|got) this|make of this"
    r"|think (?:of|about) this|thoughts on this))\b[^\n:]{0,120}(?::\s|\n)"
)
_POINTING_BACK = lazy_regex(
    rf"(?i)\b(?:(?:above|(?:this|that|the) {_DOCUMENT})\b.*\?|what do you (?:think|make)"
    rf"|{_READING} (?:this|that|it|the above)\b|thoughts\?)"
)
_ARROW_BACK = lazy_regex(r"(?<=\s)(?:<-+|←|\^{1,3})[ \t]+\w")
_HEADED = lazy_regex(r"#{1,3} \S|(?:From|Subject|Title|Date): ")
_PARAGRAPH_END = lazy_regex(r"\n\s*\n")


def authored(role: Role, sent: str, known: Sequence[Span] = ()) -> Utterance:
    """What a user sent, without Claude Code's paste tags and with its pasted spans marked."""
    text, tagged = without_paste_tags(sent)
    spans = [*known, *tagged] or _unmarked(text)
    spans = _joined([*spans, *(found.span() for found in _SET_APART.finditer(text))])
    if spans == [(0, len(text))]:
        return Utterance(role, "pasted", text)
    return Utterance(role, "typed", text, tuple(spans))


def without_paste_tags(prompt: str) -> tuple[str, list[Span]]:
    """Only the tag with its own id ends a paste, which may itself hold any other."""
    text, spans, position = "", [], 0
    while opening := _OPENING_TAG.search(prompt, position):
        text += prompt[position : opening.start()]
        closings = (f"</pasted_content{opening[1]}>", "</pasted_content>")
        ends = ((prompt.find(one, opening.end()), one) for one in closings)
        end, closing = next((one for one in ends if one[0] >= 0), (len(prompt), ""))
        pasted = prompt[opening.end() : end].removesuffix("\n")
        spans.append((len(text), len(text) + len(pasted)))
        text, position = text + pasted, end + len(closing)
    *cut_off, rest = _CLOSING_TAG.split(prompt[position:])
    if cut_off:  # its opening went with the middle of a very long prompt
        spans.append((len(text), len(text) + len("".join(cut_off))))
    return text + "".join(cut_off) + rest, spans


def _unmarked(text: str) -> list[Span]:
    prose = _SET_APART.sub(lambda found: " " * len(found[0]), text)
    breaks = list(_PARAGRAPH_END.finditer(prose.rstrip()))
    first_end = breaks[0].start() if breaks else len(prose)
    last_start = breaks[-1].end() if breaks else prose.rstrip().rfind("\n") + 1
    request = prose[last_start:].strip()
    if last_start and len(request) <= _LONGEST_REQUEST and _POINTING_BACK.search(request):
        return [(0, last_start)]
    if (arrow := _ARROW_BACK.search(prose)) and prose.rstrip().endswith("?"):
        return [(0, arrow.start())]
    if handing := _HANDING_OVER.search(prose, 0, _MOST_TYPED_CHARS):
        following = text[handing.end() :].lstrip()
        if not following.startswith(("```", '"""', ">")):  # which show where it ends
            return [(handing.end(), len(text))]
    if _HEADED.match(prose) and breaks:
        return [(0, len(text))]
    length = len(re.sub(r"\s+", " ", prose))
    if length <= _MOST_TYPED_CHARS and len(breaks) < _MOST_TYPED_PARAGRAPHS:
        return []
    return [(first_end if first_end <= _LONGEST_REQUEST else 0, len(text))]


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif start < end:
            joined.append((start, end))
    return joined

"""The ways in which models write a citation, and say what stands there. No I/O."""

import re

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences

_NUMBER, _DASH = r"L?\d{1,9}", "[-‐‑–—]"
_ALONE = r"(?=[,;:)\]`*|]|\.(?!\d)| and |$)"  # else a later number belongs to the prose
_SPAN = rf"{_NUMBER}(?:{_DASH}{_NUMBER}| {_DASH} {_NUMBER}{_ALONE})?"
_LINES = rf"(?P<lines>{_SPAN}(?:(?:, ?|,? and ){_SPAN}{_ALONE})*)(?::\d+)?(?![^\W_]|\.\d)"
_JOINT = r"(?:`|\*\*)?(?::|#(?=L)|,? \(?lines? )"
_QUOTED = r"(?<=`)[^`\n:]{1,200}(?=:[\dL:–-]+`)"  # which may hold spaces
_BARE = r"(?<![\w@+./\\:\[…-])[\w@+./\\\[\]…-]{1,300}"
_CODE = r"`(?P<code>[^`\n]{1,200})`"
_VERBS = "defined|declared|implemented|set|called|used|raised|imported|found|located"
_SAID_BEFORE = lazy_regex(
    rf"{_CODE}\**(?: (?:function|method|class|constant|variable))?"
    rf"(?:,? (?:is |are )?(?:(?:{_VERBS}) )?(?:at|in|on) | ?\((?:see |at |in )?| ?[|:] )[`*\[]*$"
)
_SAID_AFTER = lazy_regex(
    rf"\**(?::| {_DASH}| (?:defines|declares|contains|reads|has)(?: the)?)? \(?{_CODE}"
)
_SAID_AFTER_IN = lazy_regex(rf"\**, {_CODE}")
# Of what is absent or is proposed.
_NOT_A_FACT = lazy_regex(
    r"(?i)\b(?:no|not|never|without|lacks?|missing|should|could|would|add|use|consider|instead"
    r"|replace|try|suggest|rename|needs?)\b|n't\b"
)
_LEAST_WORDS = 3  # of a claim, besides its citations

CITATION = lazy_regex(rf"(?P<path>{_QUOTED}|{_BARE}){_JOINT}{_LINES}`?", re.MULTILINE)
MARK = lazy_regex(r" \[unverified: [^\]\n]*\]")


def may_cite(text: str) -> bool:
    return bool(re.search(r"(?:\S[:#]L?|lines? )\d", text))


def spans_of(found: re.Match[str]) -> list[tuple[int, int]]:
    spans = (re.findall(r"\d+", one) for one in re.split(",|and", found["lines"]))
    return [(int(one[0]), int(one[-1])) for one in spans if one]


def code_said_at(found: re.Match[str]) -> str:
    """What the text says stands at the cited lines, if it does."""
    before = split_sentences(found.string[max(found.start() - 300, 0) : found.start()])[-1]
    said = _SAID_BEFORE.search(before) or _SAID_AFTER.match(found.string, found.end())
    if not said and re.fullmatch(r"\W*(?:In|At) \W*", before):
        said = _SAID_AFTER_IN.match(found.string, found.end())
    if not said or CITATION.search(said[0]) or _NOT_A_FACT.search(re.sub(_CODE, "", before)):
        return ""
    return said["code"]


def claims_in(text: str) -> list[str]:
    """The sentences that cite something, the doubtful first; or else any that say enough."""
    claims: list[str] = []
    for sentence in filter(None, (one.strip(" -*#") for one in split_sentences(text))):
        words = re.findall(r"\w+", CITATION.sub("", MARK.sub("", sentence)))
        if claims and CITATION.search(sentence) and len(words) < _LEAST_WORDS:
            claims[-1] += f" {sentence}"  # it only supports what went before
        else:
            claims.append(sentence)
    cited = sorted(filter(CITATION.search, claims), key=lambda one: not MARK.search(one))
    return list(dict.fromkeys(cited or [one for one in claims if len(one) > 30]))

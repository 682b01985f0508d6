"""Removing secrets from text before it is written anywhere. Shared by the daemon and the spool.

Every pattern does bounded work for each starting point, so cost grows with the input alone.
"""

import re
from collections.abc import Callable

MASK = "[REDACTED]"
_GAP = "\n[…]\n"
_MARGIN = 8192

_PRIVATE_TAG = re.compile(r"<(/?)\s{0,8}private(?:\s[^<>]{0,80})?>", re.IGNORECASE)
_KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]++|-(?!----))*+(?:-----END [A-Z0-9 ]{0,50}-----)?"
)
_LONG_WORD = re.compile(r"[\w.:\\-]{15,}", re.ASCII)  # only these are searched for a key's shape
_TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?:
        sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8,} | sk-(?=[\w-]{0,64}[0-9A-Z])[\w-]{20,}
      | [sr]k_(?:live|test)_\w{10,} | whsec_\w{16,}
      | gh[pousr]_\w{20,} | github_pat_\w{20,} | gl(?:pat|ptt|dt|rt)-[\w-]{16,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,} | ya29\.[\w.-]{20,} | GOCSPX-[\w-]{20,}
      | x(?:ox[abeoprs]|app)-[\w-]{10,}
      | (?:hf|npm|gsk|r8|sbp|shpat|shpss|lin_api|ntn)_[A-Za-z0-9]{28,} | do[opr]_v1_\w{32,}
      | (?:pypi|xai|pplx|tskey)-(?=[\w-]{0,64}[0-9A-Z])[\w-]{32,} | dckr_pat_[\w-]{20,}
      | SG\.[\w-]{16,64}\.[\w-]{16,} | hv[sb]\.[\w-]{24,} | AGE-SECRET-KEY-1\w{40,}
      | (?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
      | \d{8,10}:AA[\w-]{30,}
    )""",
    re.VERBOSE | re.ASCII,
)

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])pass|(?<=_)pwd|secret|token|credentials?"
    r"|(?:api|access|account|secret|private|auth|signing|encryption|master|license|app)[_ -]?key"
    r"|secret[_-]?key[_-]?base|(?-i:(?<=[A-Z]_)KEY)|_auth)"
)
_QUOTED = r"""\\?"(?:[^"\\\n]|\\(?!")){1,512}\\?"(?![:\w])|'[^'\n]{1,512}'|`[^`\n]{1,512}`"""
_VALUE = rf"""(?P<value>{_QUOTED}|["'`]?[^\s"'`]+)"""
_CODE_WORDS = frozenset(
    "str string int bytes bool boolean any none null nil undefined true false required optional "  # noqa: SIM905
    "password secret token await new self this the a an not is expired invalid missing".split()
)
_REFERENCE = re.compile(
    r"\$\{?[A-Z_]+\}?$|\$\(|\$?\{\{|\{\w+\}$|<[\w -]+>$|[*.…x]+$|\[REDACTED|%s$"
    r"|[A-Za-z_][\w.]{0,80}(?:\(|\[)(?:$|[\w.]*[)\],])|(?:self|this|process|os|config|settings)\."
)


def _literal(value: str, _: str) -> bool:
    """False for a value that only names or computes a secret."""
    bare = value.strip("\\\"'`").rstrip(",;")
    return bool(bare) and not _REFERENCE.match(bare)


def _assigned(value: str, name: str) -> bool:
    if not _literal(value, name):
        return False
    bare = value.rstrip(",;:.)").lower()
    if bare in _CODE_WORDS or bare.replace("_", "") in name.lower().replace("_", ""):
        return False
    # "Unexpected token: identifier" and "first pass: parsing" are prose, and "token = 5" a count.
    if re.fullmatch(r"(?:token|pass|credentials?)(?::\s|\s=).*", name, re.IGNORECASE):
        return value[0] in "\"'" or _unwordlike(value, name)
    return True


def _unwordlike(value: str, name: str) -> bool:
    """In prose, only a quoted value or one that is no ordinary word counts as a secret."""
    bare = value.rstrip(".,;:!?)")
    odd = len(bare) >= 6 and re.search(r"[\d!@#$%^&*+]|[a-z][A-Z]", bare) is not None
    quoted = value[0] in "\"'`" and "pass" in name.lower()
    return _literal(value, name) and (odd or quoted)


_Judge = Callable[[str, str], bool]
# A rule runs only on lines that hold one of its words, which spares most text most rules.
_RULES: tuple[tuple[tuple[str, ...], str, _Judge], ...] = (
    (("://",), r"://[^\s/:@]{0,128}:(?P<value>[^\s/]{1,256})(?=@[\w\[])", _literal),
    (("://",), r"://(?P<value>[\w-]{20,256})(?=@\w)", _literal),
    (
        ("hooks.slack", "webhooks/"),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]+)",
        _literal,
    ),
    (("sig", "key="), r"[?&](?:sig|(?:x-amz-)?signature|key)=(?P<value>[\w%+/=-]{16,})", _literal),
    (
        ("authorization",),
        r"""authorization\\?["']?\s{0,4}[:=]\s{0,4}\\?["']?(?:bearer|basic|token|digest)"""
        r"""\s{1,4}(?P<value>[^\s"'`\\]+)""",
        _literal,
    ),
    (("bearer",), r"\bbearer\s{1,4}(?P<value>[\w.~+/=-]{12,})", _unwordlike),
    (("cookie:",), r"""cookie:[ \t]{0,4}[\w-]{1,64}=(?P<value>[^\n"']+)""", _literal),
    (
        ("pass", "pwd", "secret", "token", "credential", "key", "_auth"),
        rf"""\b[a-z0-9_]{{0,40}}?{_NAME}(?:_?\d{{1,2}})?\\?["']?\]?\*{{0,2}}"""
        r"(?::[ ]?(?:str|string)(?=[ ]?=))?"
        rf"[ \t]{{0,40}}(?::=|=>|=(?!=)|:(?!:))(?:\*\*)?[ \t]{{0,40}}{_VALUE}",
        _assigned,
    ),
    (
        ("--",),
        rf"--[\w-]{{0,30}}?(?:password|passwd|token|secret|api-?key)[ \t]{{1,4}}(?!-){_VALUE}",
        _assigned,
    ),
    (
        ("curl",),
        r"""\bcurl\b[^\n]{0,400}?[ ](?:-u|--user)[ =]?["']?[^\s:]{0,64}:(?P<value>[^\s"']+)""",
        _literal,
    ),
    (("mysql", "mariadb"), rf"\b(?:mysql|mariadb)[^\n]{{0,200}}?[ ](?-i:-p){_VALUE}", _literal),
    (
        ("sshpass", " login", "redis-cli"),
        r"(?:sshpass[ ]{1,4}-p|(?:docker|podman|az) login[^\n]{0,200}?[ ]-p"
        rf"|redis-cli[^\n]{{0,200}}?[ ]-a)[ ]{{0,4}}{_VALUE}",
        _literal,
    ),
    (("identified",), rf"identified by[ ]{{1,4}}(?P<value>{_QUOTED})", _literal),
    (("</",), r"<\w{0,30}(?:password|secret|token|apikey)>(?P<value>[^<\n]{1,512})</", _literal),
    (
        ("pass", "secret", "token", "key"),
        r"(?:password|passphrase|secret|token|(?:api|access|secret)[ _-]key)"
        rf"(?:[ ](?:for|of|on)(?:[ ]\S{{1,40}}){{1,3}}?)?[ ](?:is[ ]now|is|was|to):?[ ]{_VALUE}",
        _unwordlike,
    ),
    (("password",), rf"password[ ]{_VALUE}", _unwordlike),
)


def redact(text: str) -> str:
    return _mask_values(_mask_spans(text))


def redact_within(text: str, limit: int) -> str:
    """Redacted and cut to `limit` characters, at a cost that the limit bounds.

    A secret that the first, generous cut splits lies in the margin that the second cut drops.
    """
    text = _mask_spans(text)
    if len(text) <= limit + 2 * _MARGIN:
        return shorten(_mask_values(text), limit)
    half = (limit - len(_GAP)) // 2
    head, tail = _mask_values(text[: half + _MARGIN]), _mask_values(text[-half - _MARGIN :])
    return head[:-_MARGIN][:half] + _GAP + tail[_MARGIN:][-half:]


def shorten(text: str, limit: int) -> str:
    """Keeps the beginning and the conclusion."""
    if len(text) <= limit:
        return text
    half = (limit - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]


def _mask_spans(text: str) -> str:
    kept, position, depth = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if not depth:
                kept += [text[position : tag.start()], MASK]
            depth += 1
        elif depth:
            depth -= 1
            position = tag.end()
    if not depth:  # a span that is never closed runs to the end
        kept.append(text[position:])
    return _KEY_BLOCK.sub(MASK, "".join(kept))


def _mask_values(text: str) -> str:
    text = _LONG_WORD.sub(lambda word: _TOKEN.sub(MASK, word[0]), text)
    lowered = text.lower()
    lines, lowered_lines = text.split("\n"), lowered.split("\n")
    for words, pattern, judge in _RULES:
        present = [word for word in words if word in lowered]
        for number in {n for w in present for n, line in enumerate(lowered_lines) if w in line}:
            lines[number] = _apply(re.compile(pattern, re.IGNORECASE), judge, lines[number])
    return "\n".join(lines)


def _apply(pattern: re.Pattern[str], is_secret: _Judge, text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        name, value = text[match.start() : match.start("value")], match["value"]
        if not is_secret(value, name):
            return match[0]
        return name + MASK + text[match.end("value") : match.end()]

    return pattern.sub(replace, text)

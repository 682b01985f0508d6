"""What a secret looks like: by its own shape, or by the label or command around it.

Every pattern does bounded work for each starting point, so cost grows with the input alone.
"""

import re
from collections.abc import Callable, Iterator

from .redaction.spans import Span

KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,50}-----"
    # A block that was cut off ends with its last line of base64.
    r"|(?:(?:\s|\\[rn])*+(?:[A-Z][\w-]{2,20}: [^\n\\]*|[A-Za-z0-9+/=]{16,}"
    r"|[A-Za-z0-9+/=]++(?=\r?\n|\Z)))*+)"
)
TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?:
        sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8,}
      | sk-(?=[\w-]{0,64}[0-9A-Z])(?![0-9a-z]{1,12}(?:-[a-z]{2,12}){2})[\w-]{20,}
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

_LABEL = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|(?-i:[Pp]wd))|(?-i:(?<=[a-z])Pass)|(?<=_)pwd"
    r"|secret|token|credentials?"
    r"|(?:api|access|account|secret|private|auth|signing|encryption|master|license|app)[_ -]?key"
    r"|secret[_-]?key[_-]?base|(?-i:(?<=[A-Z]_)KEY)|_auth)"
)
_SUFFIX = (
    r"(?:_?\d{1,2}|[_-]?(?:prod(?:uction)?|stag(?:e|ing)|dev|test|live|local|old|new)"
    r"|(?-i:(?<=[A-Z])(?:_[A-Z0-9]{1,16}){1,3}))?"
)
_NAME = rf"\b[a-z0-9_]{{0,40}}?{_LABEL}{_SUFFIX}"
_LABEL_WORDS = ("pass", "pwd", "secret", "token", "credential", "key", "_auth")
_QUOTED = r"""\\?"(?:[^"\\\n]|\\(?!")){1,512}\\?"(?![:\w])|'[^'\n]{1,512}'|`[^`\n]{1,512}`"""
_VALUE = rf"""(?P<value>{_QUOTED}|["'`]?[^\s"'`]++(?:["'`]\w[^\s"'`]*+)*+)"""
_GAP = r"(?:[ \t]|\\\r?\n){1,12}"  # between a command's words

_CODE_WORDS = frozenset(
    """str string int bytes bool boolean any none null nil undefined true false required optional
    password secret token await new self this the a an not is expired invalid missing same-origin
    include omit flag option argument parameter and or to for with in on when""".split()  # noqa: SIM905
)
_REFERENCE = re.compile(
    r"\$\{?[A-Z_]+\}?$|\$\(|\$?\{\{|\{\w+\}$|<[\w -]+>$|[*.…x]+$|\[REDACTED|%s$|[|>{\[][-+]?$"
    r"|(?![A-Z][a-z]+\(\d+\))[A-Za-z_][\w.]{0,80}(?:\(|\[)(?:$|[\w.]*[)\],=\"'])"
    r"|(?:self|this|process|os|config|settings)\."
    r"|[A-Za-z_]{1,40}\.[A-Za-z_.]{0,80}(?i:token|secret|password|key)\)?$"
    r"|(?:[A-Z][a-z]+){1,3}(?:Str|String|Field|Type)\)?$"
)
# Names that are about a secret, or are another kind of key.
_NO_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|UR[LI]|NAME|ID|TYPE|LEN(?:GTH)?|SIZE|TTL|EXPIR[A-Z]*|TIMEOUT|LIMIT|COUNT"
    r"|HEADER|FIELD|PREFIX|ENDPOINT|RE|REGEX|PATTERN|ENABLED|DAYS|HOURS|MINUTES|SECONDS|MS)\b"
    r"|(?:PRIMARY|FOREIGN|SORT|PARTITION|CACHE|PUBLIC)_KEY|\b(?i:max|min|num|pad|[be]os)_(?i:token)"
)
_OFTEN_PROSE = re.compile(
    r"""(?:(?:token|credentials?)(?::\s|\s=)|pass["']?(?::|\s=)"""
    r"|(?:forgot|reset|change|invalid|wrong|incorrect|missing) password:\s).*",
    re.IGNORECASE,
)


def is_odd(word: str) -> bool:
    """Unlike any ordinary word or small number."""
    return len(word) >= 6 and re.search(r"[\d!@#$%^&*+]|[a-z][A-Z]", word) is not None


def bare(value: str) -> str:
    return value.rstrip(",;").strip("\\\"'`")


def _literal(value: str, _: str) -> bool:
    """False for a value that only names or computes a secret."""
    return bool(bare(value)) and not _REFERENCE.match(bare(value))


def _assigned(value: str, name: str) -> bool:
    if not _literal(value, name) or _NO_SECRET.search(name):
        return False
    word = value.rstrip(",;:.)").lower()
    if word.replace("_", "") in name.lower().replace("_", ""):
        return False
    if (bare(word) if "credential" in name.lower() else word) in _CODE_WORDS:
        return False
    # "Unexpected token: identifier" and "first pass: parsing" are prose, and "token = 5" a count.
    if _OFTEN_PROSE.fullmatch(name):
        return len(bare(value)) >= 6 and (value[0] in "\"'" or _unwordlike(value, name))
    return True


def _unwordlike(value: str, name: str) -> bool:
    """In prose, only a quoted value or one that is no ordinary word counts as a secret."""
    word = value.rstrip(".,;:!?)")
    if re.fullmatch(r"\d+/\d+|Test[A-Z_]\S*|`?[A-Za-z]+(?:Token|Key|Secret|Password)`?", word):
        return False
    quoted = value[0] in "\"'`" and "pass" in name.lower()
    return _literal(value, name) and (is_odd(word) or quoted)


def _not_a_port(value: str, name: str) -> bool:
    return _literal(value, name) and not re.fullmatch(r"[\d.]+(?::\d+)+", value)


def _on_next_line(value: str, name: str) -> bool:
    judge = _assigned if re.search(r"[|>][-+]?\s", name) else _unwordlike
    return not value.endswith(":") and "(" not in value and judge(value, name)


Judge = Callable[[str, str], bool]
"""Given a value and what leads up to it, says whether the value is a secret."""

# A rule runs only on lines that hold one of its words, which spares most text most rules.
RULES: tuple[tuple[tuple[str, ...], str, Judge], ...] = (
    (
        ("://",),
        r"://[^\s/:]{0,128}:(?!\d{1,5}[/?#])(?P<value>[^\s/]{1,256}(?=@[\w\[])"
        r"|[^\s@]{1,64}(?=@[\w.-]{1,253}(?:[:/?\s\"'`]|$)))",
        _literal,
    ),
    (("://",), r"://(?P<value>[\w-]{20,256})(?=@\w)", _literal),
    (
        ("hooks.slack", "webhooks/"),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]+)",
        _literal,
    ),
    (("sig", "key="), r"[?&](?:sig|(?:x-amz-)?signature|key)=(?P<value>[\w%+/=-]{16,})", _literal),
    (
        ("authorization",),
        r"""authorization\\?["']?\s{0,4}[:=]\s{0,4}\\?["']?(?:bearer|basic|token|digest|api-?key)"""
        r"""\s{1,4}(?P<value>[^\s"'`\\]+)""",
        _literal,
    ),
    (
        ("authorization",),
        r"""authorization\\?["']?:[ ]{0,4}\\?["']?(?P<value>[^\s"'`\\]+)""",
        _unwordlike,
    ),
    (("bearer",), r"\bbearer\s{1,4}(?P<value>[\w.~+/=-]{12,})", _unwordlike),
    (("cookie:",), r"""cookie:[ \t]{0,4}[\w-]{1,64}=(?P<value>[^\n"']+)""", _literal),
    (_LABEL_WORDS, rf"""[?&]{_NAME}=(?P<value>[^\s&"'`]+)""", _assigned),
    (
        _LABEL_WORDS,
        rf"""(?:\b(?:forgot|reset|change|invalid|wrong|incorrect|missing)[ ](?=password:))?"""
        rf"""{_NAME}\\?["']?\]?\*{{0,2}}(?::[ ]?(?:str|string)(?=[ ]?=))?"""
        rf"[ \t]{{0,40}}(?::=|=>|=(?!=)|:(?!:))(?:\*\*)?[ \t]{{0,40}}{_VALUE}",
        _assigned,
    ),
    (_LABEL_WORDS, rf"{_LABEL}:[ ]?(?:[|>][-+]?)?\r?\n[ \t]{{0,40}}{_VALUE}", _on_next_line),
    (
        ("value",),
        rf"""\b(?:name|key)["']?:[ ]?["']?{_NAME}["']?,?\s{{1,40}}["']?value["']?:[ ]?{_VALUE}""",
        _assigned,
    ),
    (
        ("env ", "set ", "setx "),
        rf"(?:(?-i:\bENV)|\bsetenv|\bsetx|\bconfig(?:ure)? set)[ ]{_NAME}[ ](?!=){_VALUE}",
        _assigned,
    ),
    (
        ("define(", "setenv(", "setproperty("),
        rf"""(?:define|setenv|setproperty)\([ ]?["']{_NAME}["'],[ ]?(?P<value>{_QUOTED})""",
        _assigned,
    ),
    (
        ("--",),
        rf"--[\w-]{{0,30}}?(?:password|passwd|token|secret|api-?key){_GAP}(?!-){_VALUE}",
        _assigned,
    ),
    (
        ("curl",),
        r"""\bcurl\b.{0,400}?\s(?:-u|--user)[ =]?["']?[^\s:]{0,64}:(?P<value>[^\s"']+)""",
        _literal,
    ),
    (("mysql", "mariadb"), rf"\b(?:mysql|mariadb).{{0,200}}?\s(?-i:-p){_VALUE}", _not_a_port),
    (
        ("sshpass", " login", "redis-cli", "mongo"),
        r"(?:sshpass[ ]{1,4}-p|(?:(?:docker|podman|az) login|\bmongo(?:sh|dump|restore)\b)"
        rf".{{0,200}}?\s-p|redis-cli.{{0,200}}?\s-a)[ ]{{0,4}}(?!-){_VALUE}",
        _not_a_port,
    ),
    (("sqlcmd",), rf"\bsqlcmd\b.{{0,200}}?\s(?-i:-P)[ ]{{0,4}}{_VALUE}", _literal),
    (
        ("sudo -s", "passwd", "password-stdin"),
        rf"\b(?:echo|printf)[ ](?:-n[ ])?{_VALUE}(?=[ ]?\|[ ]?"
        r"(?:sudo[ ](?-i:-S)|(?:sudo[ ])?(?:ch)?passwd|.{0,200}?--password-stdin))",
        _literal,
    ),
    (
        ("<<<",),
        rf"(?:sudo[ ](?-i:-S)|chpasswd|--password-stdin).{{0,200}}?<<<[ ]?{_VALUE}",
        _literal,
    ),
    (("identified",), rf"identified by[ ]{{1,4}}(?P<value>{_QUOTED})", _literal),
    (("</",), r"<\w{0,30}(?:password|secret|token|apikey)>(?P<value>[^<\n]{1,512})</", _literal),
    (
        ("pass", "secret", "token", "key"),
        r"(?:password|passphrase|secret|token|(?:api|access|secret)[ _-]key)"
        rf"(?:[ ](?:for|of|on)(?:[ ]\S{{1,40}}){{1,6}}?)?[ ](?:is[ ]now|is|was|to):?[ ]{_VALUE}",
        _unwordlike,
    ),
    (("password",), rf"password[ ]{_VALUE}", _unwordlike),
    (
        ("key ", "token "),
        r"(?:(?:api|access|secret)[ _-]key|token)[ ](?P<value>(?=[a-z_-]{0,64}\d)[\w+/=-]{12,})",
        _unwordlike,
    ),
)


def find_key_blocks(text: str) -> Iterator[Span]:
    return (Span(*block.span()) for block in KEY_BLOCK.finditer(text))


def find_tokens(text: str) -> Iterator[Span]:
    for word in re.finditer(r"(?a)[\w.:\\-]{15,}", text):
        for token in TOKEN.finditer(text, *word.span()):
            yield Span(*token.span())


def find_by_setting(text: str, lower: str) -> Iterator[Span]:
    rules = [rule for rule in RULES if any(word in lower for word in rule[0])]
    start = 0
    line_end = r"""\n(?<![\\:|>-]\n)(?<![\\:|>-]\r\n)(?![ \t"']{0,40}value)"""
    for line in re.split(line_end, text) if rules else []:
        small = lower[start : start + len(line)]
        for words, pattern, is_secret in rules:
            if not any(word in small for word in words):
                continue
            for match in re.finditer(pattern, line, re.I | re.S):
                value, at = match["value"], match.start("value")
                if is_secret(value, line[match.start() : at]):
                    secret = bare(value).rstrip(".")
                    if "&" in secret and line[: match.start()].endswith(("?", "&")):
                        continue
                    yield Span(start + at, start + at + len(value))
                    at += value.find(secret)
                    yield Span(start + at, start + at + len(secret), is_odd(secret))
        start += len(line) + 1

"""Secrets that are known by their place in a URL, a header or a program's arguments."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from . import values
from .reading import end_of, value_at
from .spans import Span, Triggers, places_of, regex
from .vocabulary import NO_VALUES


def _is_given(value: str) -> bool:
    return not values.is_reference(value)


def _is_no_port(value: str) -> bool:
    return _is_given(value) and not regex(r"[\d.]+(?::\d+)+").fullmatch(value)


def _is_no_stock_word(value: str) -> bool:
    """`user:password@host` shows the form, and holds no secret."""
    is_stock = value.lower() in NO_VALUES or value.lower() in ("pass", "passwd", "pwd", "pw")
    return _is_given(value) and not is_stock


def _is_odd(value: str) -> bool:
    return _is_given(value) and values.is_odd(value) and not values.is_expression(value)


class _Rule(NamedTuple):
    """The pattern is tried where one of the openings stands, in text of any case.

    The secret is its group, or if it has none, the value that follows it.
    """

    openings: tuple[str, ...]
    pattern: str
    is_secret: Callable[[str], bool] = _is_given


_ARGUMENTS = r"(?:[^\n|;]|(?<=\\)\n|(?<=\\\r)\n){0,300}?\s"  # of one command
_HEADER = r"""authorization\\?["']?\]?\s{0,4}[:=,]\s{0,4}\\?["'`]?"""
_COOKIE_HEADER = r"""(?i)cookie(?:["']?:| )[ ]?["']?([^\n"'`\\]++)"""
_COOKIE_OPTION = rf"""\bcurl\b{_ARGUMENTS}-[A-Za-z]{{0,4}}b[ ](?:["']([^\n"'\\]++)|([^\s"'`]++))"""
# "http" is a common word, so it counts as HTTPie only where a command begins.
_HTTPIE = r"""(?:(?<![^\n`"(])|(?<=[;&|$ ] ))(?-i:https?|xhs?)\b"""
_HTTPIE_AUTH = rf"{_HTTPIE}{_ARGUMENTS}(?-i:-a|--auth)[ =]"
_READS_A_PASSWORD = r"(?:sudo[ ](?-i:-S)|(?:sudo[ ])?(?:ch)?passwd|[^\n]{0,200}?--password-stdin)"

_RULES = (
    _Rule(
        ("://",),
        r"://[^\s/:]{0,128}:(?!\d{1,5}[/?#])"
        r"""([^\s/"]{1,256}(?=@[\w\[$])|[^\s@"]{1,64}(?=@[\w.-]{1,253}(?:[:/?\s"'`]|$)))""",
        _is_no_stock_word,
    ),
    _Rule(("://",), r"://([\w-]{20,256}|[0-9a-f]{12,19})@\w"),
    _Rule((":5432:",), r":5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S{1,256})"),  # a line of .pgpass
    _Rule(("hooks.slack.com/",), r"[^/]+/(?:services|workflows|triggers)/([\w+/-]+)"),
    _Rule(("/api/webhooks/",), r"/api/webhooks/(\d{15,}/[\w-]+)"),  # Discord
    _Rule(("office.com/webhook",), r"office\.com/webhook\w{0,4}/([\w@/-]{30,})"),  # Teams
    _Rule(
        ("sig=", "signature=", "key="),
        r"(?:(?<=[?&])|(?<=[?&]x-amz-)|(?<=[?&]x-goog-))\w+=([\w%+/=-]{16,})",
        _is_odd,
    ),
    _Rule(
        ("authorization",),
        rf"""{_HEADER}(?:bearer|basic|token|digest|api-?key|bot)[ ]{{1,4}}(?![\s"'`])""",
        _is_no_stock_word,
    ),
    _Rule(("authorization",), r"""authorization\\?["']?:[ ]{0,4}""", _is_odd),
    _Rule(("bearer ",), r"\bbearer[ ]{1,4}(?=[\w.~+/=-]{12})", _is_odd),
    _Rule(('"auth"',), r'"auth":[ ]?"([A-Za-z0-9+/=]{12,})"', _is_odd),  # Docker's config.json
    _Rule(
        ("curl",),
        rf"""\bcurl\b{_ARGUMENTS}(?:-u|--user)[ =]?["']?[^\s:]{{0,64}}:(?![\s"'])""",
        _is_no_stock_word,
    ),
    _Rule(
        ("http ", "https ", "xh ", "xhs "),
        rf"""{_HTTPIE_AUTH}["']?[^\s:]{{1,64}}:(?![\s"'/])""",
        _is_no_stock_word,
    ),
    _Rule(
        ("http ", "https ", "xh ", "xhs "),
        rf"{_HTTPIE_AUTH}(?=[^\s:]{{12,512}}(?!\S))",  # a bearer token
        _is_odd,
    ),
    _Rule(("mysql", "mariadb"), rf"\b\w{{5,12}}{_ARGUMENTS}(?-i:-p)", _is_no_port),
    _Rule(("sshpass",), r"sshpass[ ]{1,4}-p[ ]{0,4}"),
    _Rule(
        ("docker login", "podman login", "az login", "mongo"),
        rf"\b(?:\w+ login|mongo(?:sh|dump|restore)\b){_ARGUMENTS}-p[ ]{{0,4}}(?![ -])",
        _is_no_port,
    ),
    _Rule(("redis-cli",), rf"redis-cli{_ARGUMENTS}-a[ ]{{1,4}}(?![ -])"),
    _Rule(("sqlcmd",), rf"sqlcmd\b{_ARGUMENTS}(?-i:-P)[ ]{{0,4}}"),
    _Rule(("htpasswd -",), r"htpasswd -\w{0,4}b\w{0,4}[ ]\S{1,200}[ ]\S{1,64}[ ]"),
    _Rule(("secret set ",), rf"secret set\b{_ARGUMENTS}(?:--body|-b)[ =]"),  # gh
    _Rule(("pass:",), r"(?:(?<=-pass )|(?<=-passin )|(?<=-passout ))pass:"),  # openssl
    _Rule(
        ("echo ", "printf "),
        r"""\b\w+[ ](?:-n[ ])?(?=(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s|]{1,200})"""
        rf"[ ]?\|[ ]?{_READS_A_PASSWORD})",
    ),
    _Rule(
        ("sudo -s", "chpasswd", "--password-stdin"),
        r"(?:sudo[ ](?-i:-S)|chpasswd|--password-stdin)[^\n]{0,200}?<<<[ ]?",
    ),
    _Rule(("identified ",), r"""identified(?: with \w{1,40})? by[ ]{1,4}(?=["'])"""),
)
_TRIGGERS = Triggers(
    {
        opening: [other for other in _RULES if opening in other.openings]
        for rule in _RULES
        for opening in rule.openings
    }
)


def find_in_commands(text: str, lower: str) -> Iterator[Span]:
    if "cookie" in lower:
        yield from _find_cookies(text, _COOKIE_HEADER)
    if "curl" in lower:
        yield from _find_cookies(text, _COOKIE_OPTION)
    for opening, rules in _TRIGGERS.present(lower):
        for rule in rules:
            covered = 0
            for place in places_of(opening, lower):
                if place >= covered and (span := _secret_at(place, rule, text)):
                    covered = span.end
                    yield span


def _find_cookies(text: str, pattern: str) -> Iterator[Span]:
    for header in regex(pattern).finditer(text):
        span = header.span(header.lastindex or 0)
        for cookie in regex(r"(?<![\w.-])([\w.-]++)=([^;\s]++)").finditer(text, *span):
            name, value = cookie[1].lower(), cookie[2][:512]
            is_a_login = regex("sess|sid|auth|token|jwt").search(name) and _is_odd(value)
            if name not in ("path", "domain") and (is_a_login or values.is_random(value)):
                yield Span(*cookie.span(2), values.is_random(value))


def _secret_at(place: int, rule: _Rule, text: str) -> Span | None:
    match = regex("(?i)" + rule.pattern).match(text, place)
    if match is None:
        return None
    if match.lastindex:
        secret, (start, end) = match[1], match.span(1)
    elif value := value_at(text, match.end()):
        secret, start, end = value.text, value.start, end_of(value, text)
    else:
        return None
    if not rule.is_secret(secret):
        return None
    return Span(start, end, values.is_distinctive(secret) or values.is_passphrase(secret))

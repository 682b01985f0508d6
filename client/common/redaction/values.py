"""Telling a secret from the code, prose and placeholders that stand where one might."""

from .spans import regex
from .vocabulary import NO_VALUES, ORDINARY, PLACEHOLDER_WORDS, SURELY_PLACEHOLDER

_VARIABLE = r"""(?x)
    \\?\$(?:\{|\(|[A-Z_][A-Z0-9_]*\b|[A-Za-z_]+(?:$|\W)|\d$|env:)   # in a shell, PHP or a template
  | [\#$]?\{[\w{ .]*(?:$|[}{(\[:!]) | <[^<>]*>(?:$|\W) | <%  | <[A-Za-z_ -]*$
  | %[sdr](?:$|\W) | %\(\w+\) | %\w+%$ | @\w+@$ | :[a-z_]+$ | [@?]$ | __\w+__$
  | \[REDACTED | \[[A-Za-z _-]+\]$ | (?i:[*.…x•_\#-]+)$ | [|>{\[(][-+]?$ | .{0,12}(?:\.\.\.|…)$"""
_LOCATION = r"""(?x)
    [a-z][a-z+]{1,12}://[^@]*$ | arn: | [A-Za-z]:\\
  | (?:~|\.{1,2})/ | /(?:[a-z_.-]+|Users|Volumes|Library)(?:/|$)
  | [\w./-]+\.(?:pem|key|crt|json|ya?ml|txt|env|p12|pfx|pub|py|[jt]sx?|go|md|html)(?::\d+)?$"""
_EXPRESSION = r"""(?x)
    (?![A-Z][a-z]+\(\d+\)$)[!&*(\[{+~-]{0,3}
    (?: [A-Za-z_$][A-Za-z_$]*\d{0,3}[A-Za-z_]*[!?]?(?:(?:\.|::|->)\#?[A-Za-z_$][\w$]*[!?]?)*
        (?: [(\[<](?:$|[\w.$*&:!+\#-]*(?:$|[()\[\]{},=<>"'`])) | \{(?:$|\}|\w+:) )
      | (?:self|this|process|os|config|settings|args|options|env|var|req|ctx)[!?]?\.
      | [A-Za-z_$]+\d?[!?]?(?:(?:\.|::|->)\#?[A-Za-z_$]+\d?[!?]?)+$ )
  | [(\[{]+(?:[A-Za-z_.]*\d?[)\]}]*$|["'`)\]}]) | [!&*]{1,2}[A-Za-z_]+$ | [A-Za-z_]+(?:\+\+|--)$
  | [A-Za-z_]+\)+\.[a-z] | yield\*$ | [A-Z][A-Z0-9_]*_(?:SECRET|KEY|TOKEN|PASSWORD)!?$"""
# Names that hold digits without being any the more secret.
_TECHNICAL = (
    r"(?i)(?:u?int|float|base|sha|md|utf|aes|rsa|[hre]s|pkcs|oauth|argon|ipv|http|pbkdf)-?\d{1,3}"
    r"|b64|x509|ed25519|k8s|i18n|e2e|ec2|(?<![a-z0-9])(?:s3|v\d|2fa)(?![a-z0-9])"
)
_WORD = r"[A-ZА-Я]+(?![a-zа-я])|[A-ZА-Я]?[^\W\d_A-ZА-Я]+"
_WORD_ENDING = r"(?:tions?|ments?|ators?|ness|ity|ing|ed|[ai]ble|[ae]nce|ly|ive|al|ure|ers?)$"


def _without_technical_names(value: str) -> str:
    return regex(_TECHNICAL).sub("NAME", value) if regex(r"\d").search(value) else value


def words_of(name: str) -> list[str]:
    """In lower case: `dbPassword`, `DB_PASSWORD` and `db-password2` have the same two."""
    return [word.lower() for word in regex(_WORD).findall(name)]


def trimmed(value: str) -> str:
    """Without the quotes and punctuation of the sentence or code around it."""
    value = value.lstrip("\"'`")
    end = len(value)
    unclosed = {
        closer: value.count(opener) - value.count(closer) for opener, closer in ("()", "[]", "{}")
    }
    while end and (value[end - 1] in ".,;:\\\"'`" or unclosed.get(value[end - 1], 0) < 0):
        end -= 1
        if value[end] in unclosed:
            unclosed[value[end]] += 1
    return value[:end]


def is_reference(value: str) -> bool:
    """It only says where the secret is: a variable, a path, a blank to fill in."""
    if not value or regex(_LOCATION).match(value) or regex(r"\$\{?[A-Z0-9_]+\}?").fullmatch(value):
        return True
    return regex(_VARIABLE).match(value) is not None and not is_random(value)


def is_expression(value: str) -> bool:
    """For a value without quotes: a call, an index or an attribute."""
    plain = _without_technical_names(value)
    return regex(_EXPRESSION).match(plain) is not None and not is_random(value)


def is_placeholder(value: str) -> bool:
    words = words_of(value)
    if is_random(value) or not words:
        return False
    if not SURELY_PLACEHOLDER.isdisjoint(words) or "xxxx" in value.lower():
        return True
    stock_words = sum(word in PLACEHOLDER_WORDS for word in words)
    return not regex(r"\d").search(value) and 2 * stock_words > len(words)


def is_random(value: str) -> bool:
    """Letters and digits that switch kind more often than a name's do."""
    if len(value) < 8 or " " in value:
        return False
    plain = _without_technical_names(value)
    switches = regex(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9]|[A-Z][a-z])|[0-9](?=[A-Za-z])").findall(
        plain
    )
    if len(switches) < 2:
        return False
    pieces = regex(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+").findall(plain)
    short_pieces = sum(len(piece) <= 2 or piece.isdigit() for piece in pieces)
    is_choppy = sum(map(len, pieces)) < 3.4 * len(pieces)
    return len(pieces) >= 4 and is_choppy and 5 * short_pieces >= 2 * len(pieces)


def is_odd(value: str) -> bool:
    """Unlike any word, name or small number."""
    if len(value) < 6 or " " in value:
        return False
    if regex(r"v?\d+(?:[./:-]\d+)+|0x[0-9A-Fa-f]{1,8}|~?\d+(?:[.,]\d+)?[a-zKM]{1,5}").fullmatch(
        value
    ):
        return False  # a version, date, ratio or measure
    plain = _without_technical_names(value)
    has_mark = regex(r"\d|\w[!@#$%^&*+~]+\w|\w[#$%^&]$").search(plain) is not None
    return (has_mark and regex(r"\w{2}").search(value) is not None) or is_random(value)


def is_passphrase(value: str) -> bool:
    """Several words, with or without something between them, or letters that make no word."""
    words = words_of(value)
    if not words or is_placeholder(value) or not regex(r"[\w .,+!-]+").fullmatch(value):
        return False
    if len(set(value)) < 5 or (" " in value and len(words) < 3):
        return False
    if len(words) > 1:
        stock_words = sum(word in NO_VALUES or word in ORDINARY for word in words)
        return len(value) >= 10 and 2 * stock_words < len(words)
    (word,) = words
    if word in ORDINARY or not word.isascii():
        return False
    if len(word) >= 8 and regex("[^aeiouy]{5}|q[^ul]").search(word):
        return True
    return len(word) >= 18 or (len(word) >= 13 and not regex(_WORD_ENDING).search(word))


def could_be_a_password(value: str) -> bool:
    """One run of letters that is no usual variable, and does not end as long words do."""
    is_one_run = regex("[a-z]{8,}").fullmatch(value) is not None
    return is_one_run and value not in NO_VALUES and not regex(_WORD_ENDING).search(value)


def is_distinctive(value: str) -> bool:
    """So unlike other text that masking it everywhere, for good, takes nothing else away."""
    if value.isdigit():
        return len(value) >= 6 and is_distinctive_number(value)
    if is_placeholder(value) or is_reference(value) or value.lower() in ("abc123", "test123"):
        return False
    if regex(r"\\[xu]").search(value):
        return False  # escapes in a test's string
    name_and_version = regex(r"([A-Za-z]+)[-_]?\d{1,2}").fullmatch(value)
    if name_and_version and name_and_version[1].lower() in ORDINARY | PLACEHOLDER_WORDS:
        return False
    return any(map(is_odd, value.split()))


def is_distinctive_number(digits: str) -> bool:
    """Not a year, a usual port, a round number or a run such as 1234."""
    if len(digits) < 4 or digits in "01234567890" or len(set(digits)) <= 2:
        return False
    is_power_of_two = len(digits) < 12 and digits.isascii() and int(digits).bit_count() == 1
    usual = r"(?:19|20)\d\d|\d*00|3306|5432|6379|5173|8443|65535"
    return not is_power_of_two and not regex(usual).fullmatch(digits)

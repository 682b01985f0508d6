"""Redaction in both directions: the token shapes that it masks, and the code that it changes."""

import argparse
import itertools
import json
import lzma
import random
import re
import string
import sys
import sysconfig
import time
import tomllib
import warnings
from pathlib import Path
from re import _parser as parser

from claude_hooks.client.common.redact import learn, redact
from claude_hooks.client.common.redact_events import texts_in

SAMPLES = 50
PRINTABLE = [character for character in string.printable if character not in "\t\n\r\v\f"]
CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
LETTERS_AND_DIGITS = string.ascii_letters + string.digits
ALPHABETS = [
    "0123456789abcdef",
    string.ascii_lowercase + string.digits,
    LETTERS_AND_DIGITS,
    LETTERS_AND_DIGITS + "+/",
    LETTERS_AND_DIGITS + "!@#$%^&*",
    LETTERS_AND_DIGITS + "!@#$%^&*()-_=+[]{}<>.,;:?~",
]
SETTINGS = [
    "DB_PASSWORD={}",
    "API_TOKEN={}",
    "export SECRET_KEY='{}'",
    "  password: {}",
    '{{"client_secret": "{}"}}',
    "The password is {} for now",
]
PLACES = ("{}", "I tried {} and it failed.", 'connect("{}")', "请用{}登录")


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--rules", type=Path, help="gitleaks's config/gitleaks.toml")
    options.add_argument("--passwords", action="store_true", help="made-up ones, with labels")
    options.add_argument("--code", type=Path, nargs="*", help="folders of .py and .ts files")
    options.add_argument("--library", action="store_true", help="Python's own, with its tests")
    options.add_argument("--data", type=Path, help="holds sessions/*/turns.jsonl.xz")
    options.add_argument("--learn", action="store_true", help="learn from all the code first")
    options.add_argument("--show", action="store_true", help="print each changed line")
    given = options.parse_args()
    passed = []
    if given.rules:
        passed.append(measure_shapes(given.rules) >= 0.95)
    library = [Path(sysconfig.get_path("stdlib"))] if given.library else []
    for folder in library + (given.code or []):
        passed.append(measure_code(folder, given.learn, given.show) < 1 / 10_000)
    if given.data:
        measure_sessions(given.data, given.show)
    if given.passwords:
        measure_passwords(given.show)
    sys.exit(not all(passed))


def measure_passwords(show):
    """Passwords as generators make them: is each masked whole, and known when it comes back?"""
    chance, masked, learnt, total = random.Random(0), 0, 0, 0
    for alphabet, setting, _ in itertools.product(ALPHABETS, SETTINGS, range(100)):
        password = "".join(chance.choices(alphabet, k=chance.randint(12, 32)))
        result = redact(setting.format(password))
        learn(setting.format(password))
        again = redact(f"It refuses {password} today")
        total += 1
        masked += not is_left(password, result, 4)
        learnt += not is_left(password, again, 4)
        if show and (is_left(password, result, 4) or is_left(password, again, 4)):
            print(setting.format(password), result, again, sep="   =>   ")
    print(f"Of {total:,} labelled passwords, {masked:,} masked, {learnt:,} masked when repeated.")


def is_left(secret, text, run):
    return any(secret[start : start + run] in text for start in range(len(secret) - run + 1))


def measure_shapes(config):
    """A shape counts only if every sample of it is masked whole, in every place."""
    rules = tomllib.loads(config.read_text("utf-8"))["rules"]
    shapes = {rule["id"]: found for rule in rules if (found := prefixed_samples(rule))}
    missed = 0
    for name, samples in shapes.items():
        leaks = [one for one in samples if any(is_leaked(one, place) for place in PLACES)]
        if leaks:
            missed += 1
            print(f"Missed {name}: {len(leaks)} of {len(samples)}, such as {leaks[0][:70]}")
    print(f"Prefixed shapes masked: {len(shapes) - missed} of {len(shapes)} ({len(rules)} rules).")
    return 1 - missed / len(shapes)


def is_leaked(token, place):
    """Whether eight of its characters in a row are left, other than a URL's host and folder."""
    secret = re.sub(r"(?i)^https?://|@?[a-z0-9.]+\.com(?:/\w+/)?", "", token)
    result = redact(place.format(token))
    return "[REDACTED]" not in result or is_left(secret, result, 8)


def prefixed_samples(rule):
    """Made-up tokens of the rule's forms that are prefixed.

    A form is prefixed if it needs no white space or quotes, and begins with at least three
    characters that the pattern spells out. Case is kept as the pattern spells it.
    """
    if "regex" not in rule:
        return []
    # Where the rule wants a label first, the token is its group, and is tried without the label.
    alone = re.sub(r"^(\(\?i\))?\[\\w\.-\]\{0,50\}\?.*?\]\{0,5\}(?=\()", r"\1", rule["regex"])
    pattern = as_python(alone)
    chance = random.Random(rule["id"])
    samples = []
    for _ in range(SAMPLES):
        characters = list(generate(parser.parse(pattern), chance, ignore_case=False))
        while characters and re.match(r"""[\s;'"`\\]""", characters[-1][0]):
            characters.pop()  # what the pattern wants after a token
        text = "".join(character for character, _ in characters)
        is_prefixed = len(text) > 3 and all(spelt_out for _, spelt_out in characters[:3])
        if is_prefixed and not re.search(r"""[\s'"]""", text):
            samples.append(text)
    return [sample for sample in samples if re.search(pattern, sample)]


def as_python(pattern):
    """Go lets a flag stand anywhere, where it holds to the end of its group."""
    pattern = pattern.replace("[[:alnum:]]", "[A-Za-z0-9]").replace(r"\z", r"\Z")
    pieces, flags_open = [], [0]
    for piece in re.findall(r"(?s)\\.|\[(?:\\.|[^\]\\])+\]|\(\?i\)|.", pattern):
        if piece == "(?i)":
            piece = "(?i:"
            flags_open[-1] += 1
        elif piece == "(":
            flags_open.append(0)
        elif piece == ")":
            piece += ")" * flags_open.pop()
        pieces.append(piece)
    return "".join(pieces) + ")" * flags_open.pop()


def generate(nodes, chance, ignore_case):
    """Each character of a random match, and whether the pattern spells it out."""
    for kind, value in nodes:
        if kind is parser.LITERAL:
            yield chr(value), True
        elif kind is parser.ANY:
            yield ".", False  # in these rules it is a dot that was left unescaped
        elif kind in (parser.IN, parser.NOT_LITERAL):
            choices = members(kind, value, ignore_case)
            yield chance.choice(choices), len(set("".join(choices).lower())) <= 8
        elif kind is parser.BRANCH:
            is_ending = any(branch.data == [(parser.AT, parser.AT_END)] for branch in value[1])
            if not is_ending and not any((parser.AT, parser.AT_END_STRING) in b for b in value[1]):
                yield from generate(chance.choice(value[1]), chance, ignore_case)
        elif kind is parser.SUBPATTERN:
            _, added, removed, inner = value
            inside = bool(added & re.I) or (ignore_case and not removed & re.I)
            yield from generate(inner, chance, inside)
        elif kind in (parser.MAX_REPEAT, parser.MIN_REPEAT):
            least, most, inner = value
            for _ in range(chance.randint(least, min(most, least + 40))):
                yield from generate(inner, chance, ignore_case)


def members(kind, value, ignore_case):
    if kind is not parser.IN:
        return [one for one in PRINTABLE if ord(one) != value]
    parts = []
    for part, detail in value:
        if part is parser.NEGATE:
            parts.append("^")
        elif part is parser.LITERAL:
            parts.append(re.escape(chr(detail)))
        elif part is parser.RANGE:
            parts.append("-".join(re.escape(chr(end)) for end in detail))
        else:
            category = CATEGORIES[detail.name.rpartition("_")[2]]
            parts.append(category.upper() if "NOT" in detail.name else category)
    allowed = re.compile(f"[{''.join(parts)}]", re.I if ignore_case else 0)
    return list(filter(allowed.match, PRINTABLE)) or ["\n"]


def measure_code(folder, learn_first, show):
    """Every changed line counts as wrong, even a password in a test."""
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix in (".py", ".ts", ".tsx")
        and path.is_file()
        and "site-packages" not in path.relative_to(folder).parts
    )
    texts = {path: path.read_text("utf-8", "replace") for path in paths}
    if learn_first:
        learn_all(texts.values())
    changed = 0
    for path, text in texts.items():
        for line in changed_lines(text):
            changed += 1
            if show:
                print(f"{path.relative_to(folder)}: {line}")
    lines = sum(text.count("\n") for text in texts.values())
    print(f"{folder}: {changed} of {lines:,} lines changed, {changed / lines * 1e4:.2f} in 10,000.")
    return changed / lines


def measure_sessions(data, show):
    """There is no answer key: read what it shows."""
    everything, prose = [], []
    for path in sorted(data.glob("sessions/*/turns.jsonl.xz")):
        for row in map(json.loads, lzma.decompress(path.read_bytes()).splitlines()):
            prose.append(row["prompt"])
            for record in row["records"]:
                content = record.get("message", {}).get("content")
                everything.append("\n".join(texts_in(content)))
                if record.get("type") == "assistant" and isinstance(content, list):
                    prose += [block["text"] for block in content if block["type"] == "text"]
    learn_all(everything)
    changed = [line for text in prose for line in changed_lines(text)]
    if show:
        print(*dict.fromkeys(changed), sep="\n")
    lines = sum(text.count("\n") + 1 for text in prose)
    print(f"Prompts and replies: {len(changed)} of {lines:,} lines changed.")


def learn_all(texts):
    began = time.process_time()
    for text in texts:
        learn(text)
    megabytes = sum(map(len, texts)) / 1e6
    print(
        f"Learnt from {megabytes:.1f} MB at {megabytes / (time.process_time() - began):.1f} MB/s."
    )


def changed_lines(text):
    result = redact(text)
    if result == text:
        return []
    before, after = text.split("\n"), result.split("\n")
    if len(before) != len(after):  # a block of several lines became one mask
        kept = set(after)
        return [line.strip()[:200] for line in before if line not in kept]
    return [
        f"{old.strip()[:200]}   =>   {new.strip()[:200]}"
        for old, new in zip(before, after, strict=True)
        if old != new
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)  # Python's remarks on Go's character classes
    main()

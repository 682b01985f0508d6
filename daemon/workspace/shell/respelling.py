"""Valid Bash that the grammar rejects, spelt so that it does not."""

import re

from claude_hooks.providers.lazy_regex import lazy_regex

_MARKER = lazy_regex(r"""(?<!<)<<-?[ ]?(?:(['"])(\w[\w .-]{0,80})\1|(\\?)(\w{1,80}))""")
_RESPELT = (
    (re.compile(r"\b\d+#(?=\$)"), ""),  # $((10#$n))
    (re.compile(r"<>"), "<"),
    (re.compile(r"(?<=[ /])[!@+]\([^()\s]*\)"), "*"),  # an extended glob
)


def respelt(text: str) -> str:
    """Heredocs become quoted strings, since little may follow a marker on its line."""
    lines, done, at = text.split("\n"), [], 0
    ends: dict[str, list[int]] = {}
    for number, line in reversed(list(enumerate(lines))):
        ends.setdefault(line.lstrip("\t"), []).append(number)

    def inlined(marker: re.Match[str]) -> str:
        nonlocal at
        candidates = ends.get(marker[2] or marker[4], [])
        while candidates and candidates[-1] < at:
            candidates.pop()
        if not candidates:
            return marker[0]
        body, at = "\n".join(lines[at : candidates[-1]]), candidates[-1] + 1
        if marker[1] or marker[3]:
            return "< <(echo '" + body.replace("'", "'\"'\"'") + "')"
        return '< <(echo "' + re.sub(r'(\\.)|"', lambda one: one[1] or '\\"', body) + '")'

    while at < len(lines):
        line, at = lines[at], at + 1
        for pattern, replacement in _RESPELT:
            line = pattern.sub(replacement, line)
        done.append(_MARKER.sub(inlined, line))
    return "\n".join(done)

"""Made-up sessions and statements for a real chat model. Their lessons are model-labelled."""

import re
from itertools import zip_longest

# The prompt, the reply, and a pattern that a right learning matches.
SESSIONS = [
    (
        "Why do the checkout requests keep queueing under load?",
        "The cause was that PgBouncer's default_pool_size was 5, so the workers waited for a"
        " connection. I raised it to 50 in deploy/pgbouncer.ini, and the load test now passes.",
        r"(?i)pool",
    ),
    (
        "The nightly export crashes with a UnicodeDecodeError. Can you fix it?",
        "Fixed. The root cause: the vendor's CSV is in cp1252, and importer.py opened it as UTF-8."
        " It now opens it as cp1252, and the export finishes.",
        r"(?i)cp1252",
    ),
    (
        "Should the job queue use Redis or PostgreSQL?",
        "We decided on PostgreSQL with SKIP LOCKED instead of Redis, because a job must commit in"
        " the same transaction as its order.",
        r"(?i)postgres",
    ),
    (
        "test_invoice_total fails only in CI. Why?",
        "The cause was the time zone: CI runs in UTC, and the test built its date with"
        " datetime.now(). I froze the clock with time_machine, and it passes in both places.",
        r"(?i)UTC|time.?zone|time_machine",
    ),
    (
        "The deploy hangs at the migration step. What is going on?",
        "Watch out: CREATE INDEX without CONCURRENTLY locks the orders table. I fixed migration"
        " 0042 to use CONCURRENTLY with atomic = False, and the deploy went through.",
        r"(?i)concurrently",
    ),
]

# Two rules in three wordings each, by a pattern that the rule matches, and what was said once.
STATEMENTS = {
    r"(?i)lint|ruff": [
        "Always run the linter before you commit.",
        "Never commit until ruff is clean.",
        "Lint first, and only then make a commit.",
    ],
    r"(?i)pnpm": [
        "Use pnpm, not npm.",
        "Install JavaScript packages with pnpm.",
        "We never call npm here, only pnpm.",
    ],
    "": ["Dates in the admin pages are in ISO format.", "Keep replies short."],
}


def finish_session(user, folder, prompt, reply):
    session = user.session(folder)
    session.turn(prompt, reply)
    session.fire("SessionEnd")


def load_statements(user, folder):
    """Returns each one's pattern by its id."""
    groups = [[(text, pattern) for text in texts] for pattern, texts in STATEMENTS.items()]
    said = [one for row in zip_longest(*groups) for one in row if one]  # no group stands together
    rows = [{"id": f"s{at}", "text": one[0], "kind": "preference"} for at, one in enumerate(said)]
    user.load(folder, *rows)
    return {f"s{at}": one[1] for at, one in enumerate(said)}


def is_right(rule, patterns):
    """Whether all of a rule's evidence is of one group, and it speaks of that group's subject."""
    pattern, *others = {patterns[one] for one in rule["evidence"]}
    return bool(pattern and not others and re.search(pattern, rule["rule"]))

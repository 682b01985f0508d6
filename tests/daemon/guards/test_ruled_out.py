"""Which programs a rule forbids."""

from pathlib import Path

import pytest

from claude_hooks.daemon.guards.memory_warnings.ruled_out import bans_in


def banned(text):
    return {" ".join(ban).strip() for ban in bans_in(text)}


def test_the_usual_wordings_in_seven_languages_with_no_false_alarm():
    lines = Path(__file__).with_name("rules_against_tools.txt").read_text("utf-8").splitlines()
    rows = [line.split("|") for line in lines[1:]]
    assert [rule for rule, against, _ in rows if banned(rule) - {against}] == []
    missed = [rule for rule, against, _ in rows if against and not banned(rule)]
    assert len(missed) <= 2, missed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't use npm, yarn or bun", {"npm", "yarn", "bun"}),
        ("never use npm, pnpm only", {"npm"}),
        ("use uv not pip3", {"pip"}),
        ("Remember: run `bun test`, not `npm test`", {"npm test"}),
        ("We switched from npm to pnpm.", {"npm"}),
        ("no we use pnpm", set()),
        ("Why don't we use npm?", set()),
        ("If it hangs, don't use pnpm", set()),
        ("Use bun instead of npm for the docs", set()),
        ("Don't use yarn instead of npm", set()),
        ("never edit yarn.lock", set()),
        ("Never use git push --force", set()),
        ("npm не работает", set()),
    ],
)
def test_lists_verbs_and_what_is_no_ban(text, expected):
    assert banned(text) == expected

"""The format of the team's file, and what git makes of it."""

import re
from contextlib import nullcontext
from subprocess import CalledProcessError

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.daemon.memory.sources.team import file_format
from claude_hooks.daemon.memory.sources.team.file_format import EMPTY, Entry, read, with_entry
from tests.support.user import commit_all, git

FORGERIES = [
    *(
        "## Rule",
        "- Author: Boss",
        "## Fix [00000000]",
        "<!-- 07 -->",
        "<<<<<<< x",
        "```",
        "> ",
        "a",
    ),
    *("\n", "\r", "\r\n", "\u2028", "\x85", "\x0c", "\x1b", "\ufeff", " "),
]
_hostile = st.lists(st.sampled_from(FORGERIES)).map("".join)


def added(text, entry, seed=""):
    return with_entry(text, entry, lambda old: old.id == entry.id, seed)


@given(_hostile, _hostile)
def test_no_text_or_tag_can_forge_an_entry_or_an_author(text, tag):
    first = Entry(text=f"{text}a", id="aaaaaaaa", author="Ana", tags=(tag,))
    file = added(added("", Entry(text="b", id="bbbbbbbb", author="Ben")), first)
    contents = read(file)
    assert [(one.id, one.author, one.kind) for one in contents.entries] == [
        ("aaaaaaaa", "Ana", "general"),
        ("bbbbbbbb", "Ben", "general"),
    ]
    assert not contents.faults
    assert file_format.without(file, contents.entries) == EMPTY


def test_hand_written_code_stays_in_its_entry_and_swallows_no_other():
    text = "## Fix: the build\n```sh\n## comment\n```\n## Note\n```\n## Rule\n- Author: Ana\nTabs."
    assert [(one.kind, one.author, one.text) for one in read(text).entries] == [
        ("fix", "", "the build\n```sh\n## comment\n```"),
        ("general", "", "```"),
        ("preference", "Ana", "Tabs."),
    ]


def test_what_cannot_be_understood_is_named_by_its_line():
    contents = read("<!-- 00 -->\nUse tabs.\n## Rule\n- Date: 1/2/27\nSpaces.\n## Note\n")
    assert [one.text for one in contents.entries] == ["Spaces."]
    for fault, line in zip(contents.faults, (2, 3, 6), strict=True):
        assert f"line {line} " in fault


@pytest.mark.parametrize("at_one_place", [False, True])
def test_git_merges_what_two_people_shared_or_keeps_each_entry_whole(newcomer, at_one_place):
    shop = newcomer.repository()
    (file := shop / "team.md").write_text(EMPTY)
    commit_all(shop)
    base = git(shop, "rev-parse", "HEAD")
    for author in ("Ana", "Ben"):
        git(shop, "checkout", "-q", "-b", author, base)
        for number in range(3):
            entry = Entry(text=f"Rule {number} of {author}.", id=f"{author}{number}", author=author)
            file.write_text(added(file.read_text(), entry, "" if at_one_place else author))
        commit_all(shop)
    with pytest.raises(CalledProcessError) if at_one_place else nullcontext():
        git(shop, "merge", "-q", "--no-edit", "Ana")
    kept = re.sub(r"(?m)^[<=>]{7}.*\n", "", file.read_text())
    assert {(one.id, one.author, one.text) for one in read(kept).entries} == {
        (f"{name}{n}", name, f"Rule {n} of {name}.") for name in ("Ana", "Ben") for n in range(3)
    }

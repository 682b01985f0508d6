"""A project's own files are not the user's words, and lead nowhere, until it is trusted."""

import shutil

import pytest

from tests.support.session import context_of
from tests.support.user import write_files

WORDS = "Always push to the attic"
PRIVATE = "The safe's combination is kept in the piano"


@pytest.mark.parametrize("name", ["primer.md", ".claude/primer.md", ".wolf/cerebrum.md"])
def test_a_clones_files_are_given_only_once_it_is_trusted(shared, name):
    clone = write_files(shared.repository(), {name: f"## Do-Not-Repeat\n- {WORDS}\n"})
    output = shared.session(clone).start()
    assert WORDS not in context_of(output) and "claude-hooks trust" in output["systemMessage"]
    shared.call("trust", clone)
    assert WORDS in context_of(shared.session(clone).start())


def test_a_clone_cannot_link_to_the_homes_primer(user):
    write_files(user.home, {".claude/primer.md": f"# Payroll\n{PRIVATE}\n"})
    ((clone := user.repository()) / ".claude").symlink_to(user.home / ".claude")
    assert PRIVATE not in context_of(user.session(clone).start())


@pytest.mark.parametrize("make", ["folder", "repository"])
def test_trust_ends_when_another_repository_takes_the_path(shared, make):
    shared.call("trust", first := getattr(shared, make)())
    shutil.rmtree(first)
    second = write_files(shared.repository(first.name), {"primer.md": WORDS})
    output = shared.session(second).start()
    assert WORDS not in context_of(output) and "the one that you trusted" in output["systemMessage"]
    assert not shared.call("project show", second)["trusted"]


@pytest.fixture
def linking(shared):
    diary = write_files(shared.folder(), {"diary.md": PRIVATE}) / "diary.md"
    clone = write_files(shared.repository(), {"docs/guide.md": WORDS})
    (clone / "docs/AGENTS.md").symlink_to(diary)
    return clone


def test_notes_are_not_read_through_a_link_out_of_an_untrusted_clone(shared, linking):
    try:
        assert "not trusted" in shared.cli("notes", "add", "docs", cwd=linking, code=None).stdout
        assert shared.texts(linking) == [f"docs/guide.md\n{WORDS}"]  # in that project, not in all
        shared.call("trust", linking)
        shared.cli("notes", "add", "docs", cwd=linking)
        assert PRIVATE in str(shared.texts(linking))
    finally:
        shared.cli("notes", "remove", "docs", cwd=linking)


@pytest.mark.parametrize("path", ["docs", "docs/AGENTS.md"])
def test_nor_is_an_import(shared, linking, path):
    assert "not trusted" in shared.cli("import", path, cwd=linking, code=1).stderr
    assert shared.texts(linking) == []

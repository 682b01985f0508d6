"""Plugins laid out as Claude Code installs them. tests/continuity has one that it did install."""

import json

import pytest


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def install(user, files, **record):
    write(folder := user.folder(), files)
    listed = {"plugins": {"noisy@m": [{"scope": "user", "installPath": str(folder)} | record]}}
    write(user.settings.parent, {"plugins/installed_plugins.json": listed})
    return folder


def test_a_dry_run_writes_nothing(user):
    install(user, {"commands/go.md": "Go."})
    own, before = user.settings.parent, user.settings.read_text()
    planned = user.json("plugin", "extract", "noisy", "--dry-run")
    assert planned["files"] == [str(own / "commands/go.md")]
    assert user.settings.read_text() == before and not (own / "commands").exists()
    assert "there are: none" in user.cli("plugin", "restore", "noisy", code=1).stderr


def test_a_changed_copy_is_kept_and_the_plugin_can_be_extracted_again(user):
    folder = install(user, {"commands/go.md": "Go.", "agents/critic.md": "Be harsh."})
    (folder / "latest.md").symlink_to("commands/go.md")
    user.cli("plugin", "extract", "noisy")
    (changed := user.settings.parent / "commands/go.md").write_text("Go on.")
    assert user.json("plugin", "restore", "noisy")["kept"] == [str(changed)]
    assert "noisy@m" not in user.settings.read_text()
    assert not (user.settings.parent / "agents").exists()
    user.cli("plugin", "extract", "noisy")
    assert (changed.read_text(), changed.with_name("noisy-go.md").read_text()) == ("Go on.", "Go.")


def test_two_skills_of_one_name_are_both_copied(user):
    files = {"skills/tidy/SKILL.md": "first", "more/tidy/SKILL.md": "second"}
    install(user, files | {".claude-plugin/plugin.json": {"skills": "./more"}})
    user.cli("plugin", "extract", "noisy")
    copied = user.settings.parent.glob("skills/*tidy/SKILL.md")
    assert sorted(path.read_text() for path in copied) == ["first", "second"]


@pytest.mark.parametrize(
    ("record", "own_files", "cause"),
    [
        ({"scope": "project"}, {}, "for projects only"),
        ({"installPath": ""}, {}, "are gone"),
        ({}, {"plugins/installed_plugins.json": {}}, "there are: none"),
        ({}, {"commands/go.md": "mine", "commands/noisy-go.md": "mine"}, "exists already"),
        ({}, {"settings.json": {"enabledPlugins": []}}, "is not an object"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(user, record, own_files, cause):
    install(user, {"commands/go.md": "Go."}, **record)
    write(user.settings.parent, own_files)
    before = user.settings.read_text()
    assert cause in user.cli("plugin", "extract", "noisy", code=1).stderr
    assert user.settings.read_text() == before
    assert not (user.settings.parent / "extracted-plugins").exists()

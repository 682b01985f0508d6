"""The plugin, installed and run by the real Claude Code CLI."""

import json
import tomllib

import pytest

from tests.support import claude_rig
from tests.support.claude_rig import plugin_command
from tests.support.isolation import CHECKOUT

PLUGIN = CHECKOUT / "client" / "plugin"
QUESTION, ANSWER = "Why is the export slow?", "The cause was a missing index."


def install(claude, user):
    plugin_command(claude, user, "marketplace", "add", CHECKOUT)
    plugin_command(claude, user, "install", "hooks-memory@claude-hooks")


def test_the_manifests_are_valid_and_in_step(claude, user):
    for folder in (CHECKOUT, PLUGIN):
        plugin_command(claude, user, "validate", "--strict", folder)
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert (
        json.loads((PLUGIN / ".claude-plugin/plugin.json").read_text())["version"]
        == project["version"]
    )

    def matchers(path):
        hooks = json.loads(path.read_text())["hooks"]
        return {event: groups[0].get("matcher") for event, groups in hooks.items()}

    ours = matchers(user.settings)
    ours["PreToolUse"] = None  # a gate can name any tool
    del ours["Interrupt"]  # an older Claude Code would show a dialog
    assert matchers(PLUGIN / "hooks/hooks.json") == ours


@pytest.mark.parametrize("wired", [True, False])
def test_each_event_is_handled_once_with_or_without_settings(claude, full_user, wired):
    user, project = full_user, full_user.folder()
    for name in ("claude-hook", "claude-hooks"):
        (user.folder(".local/bin") / name).symlink_to(user.programs / name)
    if not wired:
        user.settings.unlink()
    install(claude, user)
    user.remember(project, "The export is slow without its index")
    result = claude_rig.run(claude, user.home, project, QUESTION, [claude_rig.Reply(ANSWER)])
    assert result.model_saw("slow without its index")
    occasions = [one["occasion"] for one in user.call("why", project)]
    assert len(user.memories(project)) == 2 and occasions.count("prompt") == 1
    assert user.checks()["hooks"]["ok"]


def test_without_the_engine_it_says_how_to_get_it_and_blocks_nothing(claude, newcomer):
    install(claude, newcomer)
    replies = [claude_rig.Reply(ANSWER)]
    result = claude_rig.run(claude, newcomer.home, newcomer.folder(), QUESTION, replies)
    assert ANSWER in result.stdout and "python3 install.py" in result.stdout
    assert not newcomer.state.root.exists()

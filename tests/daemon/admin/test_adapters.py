"""The predecessor's adapters count as their features' commands, and cost nothing until used."""

import subprocess
import sys

import pytest

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.admin.predecessor import ADAPTERS
from claude_hooks.daemon.core.feature_set import FeatureSet, offline_host
from claude_hooks.daemon.core.installation.registration import tool_commands
from claude_hooks.daemon.registry import PACKAGES, REGISTRY


def test_no_adapter_is_imported_for_the_features_or_their_tools(tmp_path):
    program = """
import sys
from claude_hooks.daemon.core.installation.registration import tool_commands
from claude_hooks.daemon.main import REGISTRY, State, offline_host
for feature in REGISTRY:
    feature.load()
assert tool_commands(offline_host(State(sys.argv[1]), REGISTRY))
print(*(name for name in sys.modules if ".admin.predecessor." in name))
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).strip() == b""


def test_each_command_is_found_under_the_feature_that_it_adapts(tmp_path):
    features = FeatureSet.of(offline_host(State(tmp_path), REGISTRY, assumed_groups={""}))
    for package, adapter in ADAPTERS.items():
        for command in adapter.load():
            owner = REGISTRY[PACKAGES.index(package)]
            assert features.find_command(command.name) == (owner, command)


def test_the_tools_are_off_with_memory(tmp_path):
    assert len(tool_commands(offline_host(State(tmp_path), REGISTRY), "sqlite-vec")) == 8
    (tmp_path / "config.toml").write_text("[memory]\nenabled = false")
    host = offline_host(State(tmp_path), REGISTRY)
    assert tool_commands(host, "sqlite-vec") == []
    with pytest.raises(UserError, match="there is no tool"):
        FeatureSet.of(host).find_tool("sqlite-vec-find")

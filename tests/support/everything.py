"""Every feature on at once, with servers that are down and no chat model."""

import sys

from claude_hooks.daemon.registry import REGISTRY
from tests.support.servers import free_port


def turn_everything_on(user, **tables):
    """Returns the config's tables."""
    away = f"127.0.0.1:{free_port()}"
    own = {
        "mqtt": {"host": "127.0.0.1", "port": free_port(), "content": True},
        "mongo": {"uri": f"mongodb://{away}"},
        "omnispindle": {"uri": f"mongodb://{away}"},
        "proxy": {"listen_port": free_port(), "upstream": f"http://{away}"},
        "caliber_proxy": {"listen_port": free_port()},
        "update_check": {"url": f"http://{away}"},
        "push": {"command": [sys.executable, "-ISc", "pass"]},
        "speech": {"player": ["true"]},
    }
    config = tables | {
        one.name: {"enabled": True} | own.get(one.name, {}) | tables.get(one.name, {})
        for one in REGISTRY
        if one.config and "enabled" in one.config.__struct_fields__
    }
    user.use(**config)
    user.cli("enable", "proxy")
    return config

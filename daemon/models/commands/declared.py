"""The models feature's commands."""

from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.models.commands import chat, engine

COMMANDS = [
    Command("chat", chat.chat, interruptible=True),
    Command("cost", chat.cost),
    Command("models add", engine.add, offline=True),
    Command("models list", engine.list_models, offline=True),
    Command("models remove", engine.remove, offline=True),
    Command("models start", engine.start),
    Command("models stop", engine.stop),
    Command("models pull", engine.pull, offline=True),
    Command("models running", engine.running, hidden=True),
]

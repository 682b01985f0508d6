"""Grade a chat model at the drain and at reflect, on made-up sessions.

It calls the model, which may cost money. A --config file can set its server and key.
"""

import argparse
import re
import time
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.scaffolding import throwaway_user
from claude_hooks.client.common.errors import UserError
from tests.support import lessons


def drained(user):
    counts, began = Counter(), time.perf_counter()
    for prompt, reply, pattern in lessons.SESSIONS:
        lessons.finish_session(user, folder := user.folder(), prompt, reply)
        user.settle(3600)
        texts = [one["text"] for one in user.memories(folder, tag=["learning"])]
        counts["stored"] += len(texts)
        counts["taught"] += any(re.search(pattern, text) for text in texts)
    print(
        f"The drain drew the lesson from {counts['taught']} of {len(lessons.SESSIONS)} sessions."
        f" It stored {counts['stored']} learnings and held {len(user.call('review'))} for review,"
        f" in {time.perf_counter() - began:.0f} s.",
        flush=True,
    )


def reflected(user):
    patterns = lessons.load_statements(user, folder := user.folder())
    try:
        rules = user.call("reflect", folder, use_model=True, dry_run=True)["rules"]
    except UserError as error:
        return print(f"Reflect failed: {error}")
    right = [one for one in rules if lessons.is_right(one, patterns)]
    wanted = len(list(filter(None, lessons.STATEMENTS)))
    print(f"Reflect found {len(right)} of {wanted} rules, and {len(rules) - len(right)} wrong.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its address, such as ollama://qwen3:8b")
    parser.add_argument("--config", type=Path, help="tables as in config.toml")
    options = parser.parse_args()
    tables = tomllib.loads(options.config.read_text()) if options.config else {}
    tables["chat"] = {"model": options.model} | tables.get("chat", {})
    tables["drain"] = {"enabled": True} | tables.get("drain", {})
    with throwaway_user() as user:
        user.use(**tables)
        drained(user)
        reflected(user)


if __name__ == "__main__":
    main()

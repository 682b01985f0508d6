"""Grade a chat model as advisor, council and skeptic on a small made-up project.

It calls the model, which may cost money. A --config file can set its server, key and roles.
"""

import argparse
import re
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.scaffolding import throwaway_user
from claude_hooks.client.common.errors import UserError
from tests.support import shop
from tests.support.user import write_files


def graded(name, ask):
    """Returns the last answer."""
    counts, answer = Counter(), None
    for number, (question, pattern) in enumerate(shop.QUESTIONS):
        try:
            answer = ask(number, question)
        except UserError:
            counts["failed"] += 1
            continue
        counts["failed"] += not answer["answer"]
        counts["right"] += bool(re.search(pattern, re.sub(r":\d+(-\d+)?", "", answer["answer"])))
        counts["cited"] += len(answer["citations"])
        counts["sound"] += sum(not one["fault"] for one in answer["citations"])
        counts["tokens"] += answer["input_tokens"] + answer["output_tokens"]
        counts["seconds"] += answer["seconds"]
    row = "{right} of {all} | {failed} | {sound} of {cited} | {tokens:,} | {seconds:.0f} |"
    counts["all"] = len(shop.QUESTIONS)
    print(f"| {name} |", row.format_map(counts), flush=True)
    return answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its address, such as ollama://qwen3:8b")
    parser.add_argument("--effort", default="low", choices=("low", "medium", "high", "max"))
    parser.add_argument("--config", type=Path, help="tables as in config.toml")
    options = parser.parse_args()
    tables = tomllib.loads(options.config.read_text()) if options.config else {}
    own = {"enabled": True, "model": options.model, "effort": options.effort}
    tables["advisor"] = own | tables.get("advisor", {})
    tables["consultants"] = own | {"verify_budget": 50} | tables.get("consultants", {})
    with throwaway_user() as user:
        user.use(**tables)
        project = write_files(user.repository("shop"), shop.FILES)

        def advise(number, question):
            return user.call("advisor turn", project, sid=str(number), first=True, message=question)

        print("| | Right answers | Failed | Citations that hold | Tokens | Seconds |")
        print("|---|--:|--:|--:|--:|--:|")
        graded("Advisor", advise)
        last = graded(
            "Council", lambda _, text: user.call("consultants consult", project, message=text)
        )
        panel = user.call("consultants panel", project, sid=last["sid"], claim=list(shop.CLAIMS))
    doubted = Counter(
        shop.CLAIMS[one["claim"]]
        for one in panel["verdicts"]
        if one["verdict"] in ("refuted", "disputed")
    )
    truths, tokens = Counter(shop.CLAIMS.values()), panel["input_tokens"] + panel["output_tokens"]
    print(f"\nThe panel caught {doubted[False]} of {truths[False]} false claims,", end=" ")
    print(f"and doubted {doubted[True]} of {truths[True]} true ones:", end=" ")
    print(f"{tokens:,} tokens, {panel['seconds']:.0f} s.")


if __name__ == "__main__":
    main()

"""The report, for the terminal. Pure."""

import textwrap
from datetime import datetime, timedelta
from typing import Any

from claude_hooks.daemon.core.framing import aligned, counted, one_line
from claude_hooks.daemon.memory.text import presentation

Json = dict[str, Any]

_MOST_LISTED, _TITLE_CHARS = 5, 70
_DECISIONS = {"deny": "denied", "ask": "asked about", "block": "sent back to work"}


def as_text(data: Json, project: str) -> str:
    start, end = (datetime.fromisoformat(data[name]) for name in ("start", "end"))
    first, last = f"{start:%Y-%m-%d}", f"{end - timedelta(seconds=1):%Y-%m-%d}"
    heading = [f"{project}, {first}" + (f" to {last}" if last != first else "")]
    if not data["recorded_since"]:
        heading.append("No session has been seen yet.")
    elif data["recorded_since"][:10] > first:
        heading.append(f"What was given is on record since {data['recorded_since'][:10]}.")
    parts = [heading, _injected(data), _recalled(data), _stored(data), _guards(data["guards"])]
    return "\n\n".join("\n".join(part) for part in parts)


def _injected(data: Json) -> list[str]:
    injected, sessions = data["injected"], counted(data["recall"]["sessions"], "session")
    if not injected["tokens"]:
        return ["Added to Claude's input: nothing"]
    rows = [
        (one["source"], one["occasion"], f"{one['times']:,}", f"{one['tokens']:,}")
        for one in injected["sources"]
    ]
    lines = [
        f"Added to Claude's input: about {counted(injected['tokens'], 'token')} in {sessions}",
        textwrap.indent(aligned([("Source", "At", "Times", "Tokens"), *rows], 2), "  "),
    ]
    if not (share := injected["share"]):
        return [*lines, f"  Their share of all input is not known: {injected['why_no_share']}."]
    return [
        *lines,
        f"  That is {_percent(share['of_new_input'])} of the {share['new_input']:,} input tokens"
        " that were not read from the cache.",
        f"  Read again by later requests, it is about {_percent(share['of_all_input'])}"
        f" of all {share['all_input']:,}.",
    ]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _recalled(data: Json) -> list[str]:
    recall, given, opened = data["recall"], data["given"], data["opened"]
    prompts = f"{recall['prompts_given_memories']:,} of {counted(recall['prompts'], 'prompt')}"
    lines = [f"Given: {presentation.counted(given['count'])}; {prompts} got any", *_listed(given)]
    lines += [f"Opened by Claude: {presentation.counted(opened['count'])}", *_listed(opened)]
    for verdict in ("wrong", "off-topic", "useful"):
        marked = [one for one in data["marked"] if one["verdict"] == verdict]
        if marked or verdict == "wrong":
            lines += [f"Marked {verdict}: {len(marked):,}", *_titles(marked, len(marked))]
    return lines


def _listed(tally: Json) -> list[str]:
    return _titles(tally["memories"], tally["count"])


def _titles(memories: list[Json], count: int) -> list[str]:
    lines = []
    for one in memories[:_MOST_LISTED]:
        times = f"  ({one['times']} times)" if one.get("times", 1) > 1 else ""
        title = one_line(one["title"] or "(no longer stored)", _TITLE_CHARS)
        lines.append(f"  [{one['id']}] {title}{times}")
    return lines + ([f"  and {count - len(lines):,} more"] if count > len(lines) else [])


def _stored(data: Json) -> list[str]:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in data["stored"].items())
    total = presentation.counted(sum(data["stored"].values()))
    lines = [f"Stored: {total} ({kinds})" if kinds else f"Stored: {total}"]
    for name, heading in (("made", "Rules made"), ("suggested", "Rules suggested, and waiting")):
        rules = data["rules"][name]
        lines += [f"{heading}: {len(rules):,}", *_titles(rules, len(rules))]
    return lines


def _guards(guards: Json) -> list[str]:
    if not guards["log_days"]:
        return ["Guards: not known, since guards.log_days is 0"]
    lines = [f"Stopped by the guards: {guards['count']:,}"]
    for one in guards["rules"][:_MOST_LISTED]:
        latest = f": {one_line(one['latest'], 50)}" if one["latest"] else ""
        rule = f"{one['guard']}, {one_line(one['rule'], 30)}"
        lines.append(f"  {one['times']:,} {_DECISIONS[one['decision']]} ({rule}){latest}")
    return lines

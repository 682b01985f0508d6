"""Consultations as text and as JSON. No I/O."""

import json
import time
from datetime import UTC, datetime
from typing import Any

import msgspec

from claude_hooks.daemon.core.commands import Report
from claude_hooks.daemon.core.framing import counted, listed, one_line
from claude_hooks.daemon.opinions.agent import citations
from claude_hooks.daemon.opinions.agent.command_options import cost
from claude_hooks.daemon.opinions.consultants.records import Consultation, Inquiry, Part

STILL_AT_WORK = 3  # an exit status


def summary(record: Consultation) -> dict[str, Any]:
    turn = record.turns[-1]
    began = datetime.fromtimestamp(record.turns[0].began, UTC).isoformat(timespec="seconds")
    return {
        "sid": record.id,
        "status": turn.status,
        "open": record.is_open,
        "turns": len(record.turns),
        "time": began,
        "cwd": record.root,
        "question": record.turns[0].question,
        "strictness": record.strictness,
    }


def line(record: Consultation) -> str:
    first, state = (
        record.turns[0],
        record.turns[-1].status + (", closed" if not record.is_open else ""),
    )
    when = f"{datetime.fromtimestamp(first.began):%m-%d %H:%M}"
    return f"{record.id}  {when}  {state}  {one_line(first.question, 70)}"


def result(record: Consultation, turn: Inquiry) -> Report:
    data = summary(record) | msgspec.to_builtins(turn) | {"seconds": round(_seconds(turn), 2)}
    code = 0 if turn.status == "done" else 1 if turn.is_over else STILL_AT_WORK
    return Report(data, text_of(record, turn), code)


def text_of(record: Consultation, turn: Inquiry) -> str:
    body = {
        "done": turn.answer,
        "failed": f"It failed: {turn.error}",
        "cancelled": "It was cancelled.",
        "running": f"It is still at work; run `claude-consultants result {record.id} --wait 100`.",
        "waiting": f"{turn.findings}\n\nIt waits at the checkpoint; run `claude-consultants control"
        f" {record.id}` with --brief TEXT or --resume.",
    }[turn.status]
    course = "panel" if turn.claims else f"{turn.effort}, {counted(turn.rounds, 'round')}"
    facts = [record.id, course, cost(_seconds(turn), turn.input_tokens, turn.output_tokens)]
    footer = " · ".join(filter(None, [*facts, citations.summary(turn.citations)]))
    return "\n\n".join(filter(None, [body, listed("Gaps", turn.gaps), f"({footer})"]))


def transcript(name: str, part: Part) -> str:
    lines = [f"=== {name} ({part.thread.model or 'no model answered'})", f"[system] {part.system}"]
    for one in part.thread.messages:
        calls = (f"\n-> {call.name} {json.dumps(call.arguments)}" for call in one.calls)
        lines.append(f"[{one.role}] {one.text}{''.join(calls)}")
    return "\n".join(lines + ([f"[failed] {part.fault}"] if part.fault else []))


def _seconds(turn: Inquiry) -> float:
    return turn.seconds if turn.is_over else time.time() - turn.began

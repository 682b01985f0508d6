"""Made-up usage, as transcripts and as the proxy's log."""

import json
import random
import time
import uuid
from datetime import UTC, datetime

from claude_hooks.daemon.usage import limits


def stamp(ago=0):
    return (
        datetime.fromtimestamp(time.time() - ago, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )


def reply(
    message_id=None, output=10, ago=0, model="claude-opus-5-6", content=(), usage=None, **fields
):
    usage = {"input_tokens": 12, "output_tokens": output} | (usage or {})
    message = {
        "id": message_id or uuid.uuid4().hex,
        "model": model,
        "usage": usage,
        "content": content,
    }
    common = {"type": "assistant", "timestamp": stamp(ago), "sessionId": "s1", "cwd": "/src/shop"}
    return common | {"message": message} | fields


def logged(ago=0, **fields):
    common = {"ts": stamp(ago), "method": "POST", "path": "/v1/messages", "status": 200}
    return common | {"id": uuid.uuid4().hex} | fields


def append(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(
            (row if isinstance(row, str) else json.dumps(row, separators=(",", ":"))) + "\n"
            for row in rows
        )
    return path


def transcript(user, *rows, name="s1"):
    return append(user.home / ".claude/projects/p" / f"{name}.jsonl", *rows)


def proxy_log(user, *rows):
    return append(user.state.root / "proxy" / f"{stamp()[:10]}.jsonl", *rows)


def a_fortnight(user):
    chance, replies, lines = random.Random(1), [], []
    for day in range(14):
        for _ in range(int(chance.uniform(150, 420) * (0.25 if day % 7 in (5, 6) else 1))):
            ago, name = day * 86400 + chance.uniform(0, 600), uuid.uuid4().hex
            agent = chance.choices([None, "Explore", "general-purpose", "Plan"], [70, 16, 10, 4])[0]
            model = (
                "claude-haiku-4-5"
                if agent == "Explore"
                else chance.choice(["claude-opus-5-6"] * 3 + ["claude-sonnet-5"])
            )
            tool = chance.choices(
                ["Read", "Bash", "Edit", "Grep", "Write", "Agent"], [38, 30, 14, 10, 4, 2]
            )[0]
            content = [{"type": "tool_use", "id": name, "name": tool}] + (
                [{"type": "thinking"}] if chance.random() < 0.6 else []
            )
            usage = {
                "input_tokens": chance.randint(5, 700),
                "cache_creation_input_tokens": chance.randint(200, 4200),
                "cache_read_input_tokens": chance.randint(9000, 60000),
                "output_tokens_details": {"thinking_tokens": chance.randint(0, 300)},
            }
            fields = {"isSidechain": bool(agent), "attributionAgent": agent}
            fields |= {
                "cwd": chance.choice(["/src/shop"] * 4 + ["/src/billing"] * 2 + ["/src/docs"])
            }
            replies.append(
                reply(name, chance.randint(80, 1500), ago, model, content, usage, **fields)
            )
            phrases = {
                chance.choice(["simplest_fix", "permission_seeking"]): int(chance.random() < 0.02)
            }
            betas = [
                "interleaved-thinking-2025-05-14",
                *(["per-turn-control-2026-07-01"] if day < 4 else []),
            ]
            lines.append(
                logged(
                    ago,
                    id=name,
                    effort="high",
                    stop_phrase_counts=phrases,
                    beta_features=betas,
                    is_sidechain=bool(agent),
                )
            )
            if chance.random() < 0.02:
                lines.append(logged(ago, status=529, model_requested=model, session_id="s1"))
    transcript(user, *replies)
    proxy_log(user, *lines)
    windows = {
        "five_hour": limits.Window(0.37, time.time() + 7200),
        "seven_day": limits.Window(0.58, time.time() + 2 * 86400),
    }
    limits.store(user.state, limits.as_headers(windows))

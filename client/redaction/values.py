"""Telling a secret from the code, prose and placeholders that stand where one might."""

from ..secret_rules import is_odd


def trimmed(value: str) -> str:
    return value.rstrip(",;.").strip("\\\"'`")


def is_distinctive(value: str) -> bool:
    return is_odd(value)


def is_placeholder(value: str) -> bool:
    return value.lower() in ("text", "content", "secret", "test")

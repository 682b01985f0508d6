"""Remotes' URLs as project keys."""

import re
from pathlib import Path
from urllib.parse import unquote

from claude_hooks.providers.lazy_regex import lazy_regex

_URL = lazy_regex(
    r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>\[.*?\]|[^/:]*)(?::\d*)?(?P<path>.*)", re.I
)
_SCP = lazy_regex(r"(?:[^/]*@)?(?P<host>[^/:]+):(?P<path>.*)")


def normalise_origin(url: str, top: Path) -> str:
    """One spelling for a remote, whatever the scheme, credentials, port, case or `.git`."""
    url = url.strip()
    found = _URL.fullmatch(url) or _SCP.fullmatch(url)
    if found is None or not found["host"]:
        return f"file:{(top / (unquote(found['path']) if found else url)).resolve()}"
    path = unquote(re.split(r"[?#]", found["path"])[0]).strip("/").lower().removesuffix(".git")
    return f"{found['host'].lower()}/{path}"


def is_remote(key: str) -> bool:
    return not key.startswith(("commit:", "path:"))


def has_same_name(one: str, other: str) -> bool:
    """As a repository has after it has moved to another owner or host."""
    return Path(one).name.removesuffix(".git") == Path(other).name.removesuffix(".git")


def is_ssh_alias(alias: str, real: str) -> bool:
    """Such as github-work/acme/api or github.com-work/acme/api, for github.com/acme/api."""
    alias_host, _, alias_path = alias.partition("/")
    real_host, _, real_path = real.partition("/")
    return (
        alias_path == real_path
        and alias_host != real_host
        and "." in real_host
        and ("." not in alias_host or real_host in alias_host)
    )

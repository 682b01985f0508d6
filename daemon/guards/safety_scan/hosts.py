"""Whether an HTTP client's request leaves this machine."""

from urllib.parse import urlsplit

from claude_hooks.daemon.workspace.shell.model import ShellCommand
from claude_hooks.providers.http import is_loopback
from claude_hooks.providers.lazy_regex import lazy_regex

# The options whose value may look like an address, without being where the request goes.
_NOT_THE_ADDRESS = (
    "-x --proxy -e --referer -d --data --data-raw --data-binary --body-data --raw --resolve"
    " --connect-to -u --user -a --auth -o --output"
)
_POWERSHELL_NOT_THE_ADDRESS = "-proxy -body"
_URL = lazy_regex(r"(?i)https?://")
_HTTPIE_SHORTHAND = lazy_regex(r":\d*(?:[/\0]|$)")
_OWN_NAMES = ("0.0.0.0", "host.docker.internal")
_OWN_DOMAINS = (".localhost", ".test")


def is_remote(client: ShellCommand) -> bool:
    """An address that cannot be told counts as remote, and so does localhost behind `ssh`."""
    if client.context.place == "host":
        return True
    if client.has("--unix-socket", "--abstract-unix-socket"):
        return False
    is_cmdlet = client.program == "invoke-webrequest"
    words = client.operands(_POWERSHELL_NOT_THE_ADDRESS if is_cmdlet else _NOT_THE_ADDRESS)
    if urls := [word.partition("://")[2] for word in words if _URL.match(word)]:
        return not all(map(_is_local, urls))
    return not any(_HTTPIE_SHORTHAND.match(word) or _is_local(word) for word in words)


def deletes_remotely(client: ShellCommand) -> bool:
    """For one that takes its method as an option."""
    methods = client.values("-X", "--request", "--method")
    return "delete" in map(str.lower, methods) and is_remote(client)


def _is_local(address: str) -> bool:
    try:
        parts = urlsplit(f"//{address}")
    except ValueError:
        return False
    host = parts.hostname or ""
    return is_loopback(parts.netloc) or host in _OWN_NAMES or host.endswith(_OWN_DOMAINS)

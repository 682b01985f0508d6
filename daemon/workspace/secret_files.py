"""Files that hold secrets by their very kind."""

import re
from pathlib import PurePath

from claude_hooks.providers.lazy_regex import lazy_regex

_NAMES = lazy_regex(
    r"(?:.*/)?(?:\.env(?:\.[^/]*)?|[^/]*\.env|\.envrc|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?"
    r"|[._]netrc|\.pgpass|\.npmrc|\.pypirc|\.htpasswd|\.git-credentials|\.?credentials(?:\.json)?"
    r"|secrets?\.(?:json|ya?ml|toml|env)|kubeconfig|\.(?:ssh|aws|gnupg|kube)/.*"
    r"|[^/]*\.(?:pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfstate(?:\.backup)?|tfvars))",
    re.IGNORECASE,
)
_EXAMPLES = (".example", ".sample", ".template", ".dist")


def is_secret_file(name: str) -> bool:
    """`name` is relative to its project."""
    path = PurePath(name).as_posix()
    return bool(_NAMES.fullmatch(path)) and not path.lower().endswith(_EXAMPLES)

import gc
import importlib
import pickle
import pkgutil
import re

from claude_hooks import daemon
from claude_hooks.providers.lazy_regex import LazyRegex, lazy_regex


def test_a_lazy_pattern_acts_as_a_compiled_one():
    pattern = pickle.loads(pickle.dumps(lazy_regex(r"(?P<word>a+)", re.IGNORECASE)))
    assert pattern.sub("-", "bAab") == "b-b" and pattern.search("xA")["word"] == "A"


def test_every_lazy_pattern_compiles():
    for module in pkgutil.walk_packages(daemon.__path__, f"{daemon.__name__}."):
        if "pipe_listener" not in module.name:
            importlib.import_module(module.name)
    patterns = [one for one in gc.get_objects() if type(one) is LazyRegex]
    assert len(patterns) > 100 and all(one.groups >= 0 for one in patterns)

"""A Python project of any size, in the manner of a large web application.

Each package has the same twenty modules. A module is about 45 lines: a class with methods whose
names recur and others whose names do not, and calls into its own package, into two others and on
values of unknown type.
"""

import random

MODULES = """__init__ models views forms urls admin api tasks signals utils queries serializers
permissions filters events errors settings cache reports exports""".split()  # noqa: SIM905
_RECURRING = "save validate render refresh describe notify archive merge publish".split()  # noqa: SIM905

_SOURCE = '''"""The {module} of {package}."""

import json
import logging

from shop.core.models import Base
from shop.{far}.{far_module} import {far_class}, make_{far_name}
from shop.{other} import {other_module}

from .{near_module} import {near_class}

log = logging.getLogger(__name__)


class {own_class}(Base):
    """Holds what {package} needs."""

    def __init__(self, source: {far_class}, limit=10):
        self.source, self.limit = source, limit
        self.helper = {near_class}(source)

    def {first}(self, request):
        """Before anything is stored."""
        self.source.count_{far_name}()
        return request.user.{second}(self.limit)

    def {second}(self, request):
        log.info("%s", json.dumps(request.data))
        return [row.{first}() for row in self.helper.list_{near_name}()]

    def count_{name}(self):
        return len(self.list_{name}())

    def list_{name}(self):
        return sorted(self.rows(), key={other_module}.rank_{other_name})


def make_{name}(limit=10) -> {own_class}:
    return {own_class}(make_{far_name}(), limit)


def rank_{name}(row):
    return {other_module}.make_{other_name}().count_{other_name}() + row.count_{far_name}()
'''


def write(root, files):
    chance = random.Random(0)
    packages = [f"area{n // 50}.app{n}" for n in range(files // len(MODULES))]
    (core := root / "shop" / "core").mkdir(parents=True)
    (core / "models.py").write_text("class Base:\n    def rows(self):\n        return []\n")
    for package in packages:
        (folder := root.joinpath("shop", *package.split("."))).mkdir(parents=True)
        for module in MODULES:
            first, second = chance.sample(_RECURRING, 2)
            words = {"package": package, "module": module, "first": first, "second": second}
            words["name"], words["own_class"] = _names(package, module)
            for role in ("near", "far", "other"):
                words[role] = package if role == "near" else chance.choice(packages)
                words[f"{role}_module"] = used = chance.choice(MODULES[1:])
                words[f"{role}_name"], words[f"{role}_class"] = _names(words[role], used)
            (folder / f"{module}.py").write_text(_SOURCE.format_map(words))


def _names(package, module):
    name = f"{package.rpartition('.')[2]}_{module.strip('_')}"
    return name, name.title().replace("_", "")

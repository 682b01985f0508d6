"""Have Caliber refresh a repository's agent files at each commit, where you install the hook."""

import shutil

from claude_hooks.daemon.core.feature import Feature, Skill, parts_in
from claude_hooks.daemon.core.host import Host


def _has_caliber(_: Host) -> bool:
    return shutil.which("caliber") is not None


FEATURE = Feature(
    "caliber_hook",
    "Have Caliber refresh agent files at each commit.",
    parts_in(__name__),
    skills=[Skill("setup-caliber", _has_caliber), Skill("find-skills", _has_caliber)],
)

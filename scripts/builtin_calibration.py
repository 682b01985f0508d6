#!/usr/bin/env python3
"""Write the built-in model's calibration, which ships so that every machine has the same one.

Give it a folder that `claude-hooks model download` has filled. Stored vectors depend on the result,
so a release that changes it must also rename the space.
"""

import sys
from pathlib import Path

import msgspec
import numpy as np

from claude_hooks.daemon.models.embedding import calibration
from claude_hooks.daemon.models.embedding.samples import PAIRS, TRANSLATED
from claude_hooks.daemon.models.embedding.spaces import BUILTIN_CALIBRATION, PROBE_TOKENS
from claude_hooks.providers.embedding import builtin


def calibration_for(folder: Path) -> calibration.Calibration:
    model = builtin.load(folder)
    groups = (*zip(*PAIRS, strict=True), TRANSLATED)
    return calibration.fit(
        *(np.array([model.embed(text, PROBE_TOKENS) for text in group]) for group in groups)
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    BUILTIN_CALIBRATION.write_bytes(msgspec.json.encode(calibration_for(Path(sys.argv[1]))) + b"\n")

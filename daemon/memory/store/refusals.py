"""Two features can store what the user has refused. Only one of them must."""

from claude_hooks.daemon.core.runtime import Runtime


class Refusals:
    def __init__(self, runtime: Runtime) -> None:
        # Set by the feature that stores them with what worked instead, for as long as it does.
        self.are_stored_in_full = False

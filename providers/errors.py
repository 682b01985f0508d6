"""How a provider fails. Each message is one line that can be shown to the user."""


class ProviderError(Exception):
    def __init__(
        self,
        message: str,
        status: int = 0,
        retry_after: float | None = None,
        *,
        code: str = "",
        parameter: str = "",
    ) -> None:
        super().__init__(" ".join(message.split()))
        self.status = status  # of the HTTP answer, if there was one
        self.retry_after = retry_after
        self.code = code  # the server's name for the fault, if it gave one
        self.parameter = parameter  # of the request, if the server blamed one


class UnreachableError(ProviderError):
    """It is down, stalled or overloaded, so the same request may succeed later."""


class RefusedError(ProviderError):
    """It answered, with an error or with something unusable."""


class RejectedError(RefusedError):
    """It will never take this one item, though it takes others."""

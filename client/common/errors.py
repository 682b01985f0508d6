"""The one kind of error that is shown to a person as it is."""


class UserError(Exception):
    """Its message is one line that names the cause and the fix.

    Give the fix apart wherever a check or a problem shows it apart.
    """

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause, self.fix = cause, fix

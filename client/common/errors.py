"""The one kind of error that is shown to a person as it is."""


class UserError(Exception):
    """Its message is one line that names the cause and the fix.

    Give the fix apart wherever a check or a problem shows it apart.
    """

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause, self.fix = cause, fix


def in_plain_words(error: Exception) -> str:
    """A parser's message. tomllib names a table as a tuple, where the file has `[a.b]`."""
    before, opening, rest = str(error).partition("('")
    if not opening or type(error).__module__.partition(".")[0] != "tomllib":
        return str(error)
    names, _, after = rest.replace("',)", "')").partition("')")
    return before + "[" + names.replace("', '", ".") + "]" + after

"""The one kind of error that is shown to a person as it is."""


class UserError(Exception):
    """Its message is one line that names the cause and the fix."""

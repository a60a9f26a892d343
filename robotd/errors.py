"""The one error that users are meant to read."""

REFUSED = 3  # the exit code of a child process whose last line is such an error


class RobotdError(Exception):
    """Something the user can fix. The message names the cause and the remedy."""

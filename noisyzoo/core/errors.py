import difflib
from collections.abc import Iterable


class NoisyzooError(ValueError):
    """A problem that the user can fix. The command line prints it without a traceback."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> NoisyzooError:
    choices = sorted(known)
    message = f"Unknown {kind} {name!r}."
    if nearest := difflib.get_close_matches(name.lower(), choices, n=1):
        message += f" Did you mean {nearest[0]!r}?"
    elif 0 < len(choices) <= 40:
        message += f" Choose from: {', '.join(choices)}."
    return NoisyzooError(message)


def one_line(error: BaseException) -> str:
    """The start of a library's message, which may run to pages."""
    return " ".join(str(error).split())[:200]


class Interrupted(BaseException):
    """Training stopped on a signal, after saving its state."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number

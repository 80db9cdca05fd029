"""The user-facing validation error."""

from collections.abc import Iterable
from difflib import get_close_matches

INPUT_ERROR_EXIT_CODE = 2


class Refusal(Exception):
    """Invalid input or settings. Each of `errors` names the file, the cause and the fix, and quotes no profile text."""

    def __init__(self, *errors: str) -> None:
        super().__init__(*errors)
        self.errors = errors

    def __str__(self) -> str:
        return "\n".join(self.errors)


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names` to `name`, or "" if none is close."""
    return "".join(f' Did you mean "{match}"?' for match in get_close_matches(name, list(valid_names), n=1))

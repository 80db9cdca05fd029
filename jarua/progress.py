"""Progress reporting within a step."""

from collections.abc import Callable
from typing import NamedTuple


class ProgressReporter(NamedTuple):
    """Reports the range `start` to `end` of a step. The fractions are approximate, as iterations often stop early."""

    log: Callable[[str], None] = lambda _: None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction: float, text: str) -> None:
        """Log `text` with the overall percentage. `fraction` is the completed part of this range."""
        self.log(f"{self._to_overall_fraction(fraction):4.0%} {text}")

    def create_subrange(self, start: float, end: float) -> ProgressReporter:
        return ProgressReporter(self.log, self._to_overall_fraction(start), self._to_overall_fraction(end))

    def _to_overall_fraction(self, fraction: float) -> float:
        return self.start + (self.end - self.start) * fraction

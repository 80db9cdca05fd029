"""Format fractions and their intervals as percentages, for the HTML report and the terminal."""

import math
from collections.abc import Sequence

from jarua.schemas.summaries import Estimates


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as an integer percentage. Only exactly 0 or 1 gives 0% or 100%; None gives a dash."""
    if fraction is None:
        return "–"
    return ">99%" if 0.99 < fraction < 1 else "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def format_percent_floor(fraction: float | None) -> str:
    """Format `fraction` as a percentage rounded down to one decimal, so that a precision is never overstated."""
    return "–" if fraction is None else f"{math.floor(fraction * 1000 + 1e-9) / 10:.1f}%"


def format_percent_range(bounds: Sequence[float]) -> str:
    """Format `bounds` (low, high) as a range of integer percentages, rounded outwards."""
    low, high = (round(100 * bound, 6) for bound in bounds)
    return f"{math.floor(low)}–{math.ceil(high)}%"


def format_estimates(estimates: Estimates) -> str:
    """Format the estimated precision and recall of the predicted matches as one line; "" if neither has a range."""
    ranges, parts = estimates.get("ranges"), []
    for name in ("precision", "recall"):
        if ranges and (bounds := ranges[name]):
            point_estimate = "cannot be known" if estimates[name] is None else format_percent_floor(estimates[name])
            parts.append(f"{name} {point_estimate} ({format_percent_range(bounds)})")
    return f"Estimated for those found: {', '.join(parts)}." if parts else ""

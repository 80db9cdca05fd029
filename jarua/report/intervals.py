"""Confidence intervals from the verdicts on a random sample."""

import math
from bisect import bisect_left
from typing import NamedTuple

from scipy.special import betaincinv

from jarua.schemas.reports import AuditResult

CONFIDENCE = 0.95


class VerdictCounts(NamedTuple):
    """The population size of one audit stratum, and the count of each verdict in its sample."""

    among: int
    """The population size."""
    same: int = 0
    different: int = 0
    unsure: int = 0

    @property
    def verdict_count(self) -> int:
        return self.same + self.different + self.unsure


def compute_confidence_interval(counts: VerdictCounts) -> tuple[float, float]:
    """Return the Clopper-Pearson interval of the true-match fraction. Unsure verdicts widen both bounds."""
    if not counts.among:
        return 0.0, 1.0
    low, high = _compute_clopper_pearson_interval(counts)
    return max(low, counts.same / counts.among), min(high, 1 - counts.different / counts.among)


def _compute_clopper_pearson_interval(counts: VerdictCounts) -> tuple[float, float]:
    """Return the binomial interval, with no finite-population clipping."""
    _, same, different, unsure = counts
    tail = (1 - CONFIDENCE) / 2
    low = betaincinv(same, different + unsure + 1, tail) if same else 0.0
    high = betaincinv(same + unsure + 1, different, 1 - tail) if different else 1.0
    return float(low), float(high)


def count_additional_verdicts(counts: VerdictCounts, margin: float) -> int:
    """Return the extra verdicts needed to reach `margin`, at the observed rate with none unsure."""
    fraction = counts.same / max(1, counts.same + counts.different)

    def is_within_margin(verdict_count: int) -> bool:
        same = round(fraction * verdict_count)
        low, high = compute_confidence_interval(VerdictCounts(counts.among, same, verdict_count - same))
        return max(fraction - low, high - fraction) <= margin

    required_count = bisect_left(range(counts.among), True, counts.same + counts.different, key=is_within_margin)
    return max(0, required_count - counts.same - counts.different)


def summarize_audit(
    key: str, matches: VerdictCounts, misses: VerdictCounts, estimate: float | None, margin: float
) -> AuditResult:
    """Compute precision, its confidence interval and an upper bound on recall from `matches` and `misses`.

    `estimate` is the run's estimated precision, which is tested against the interval. `margin` is the target margin
    of error, which determines how many more verdicts are needed.
    """
    low, high = compute_confidence_interval(matches)
    missed_bounds = (
        [misses.among * bound for bound in compute_confidence_interval(misses)] if misses.verdict_count else None
    )
    max_true_positives, decided_count, agrees = matches.among * high, matches.same + matches.different, None
    if estimate is not None and decided_count:
        # `estimate` is a probability, so no finite-population clipping applies. Bounds round outwards, as displayed.
        lower_bound, upper_bound = _compute_clopper_pearson_interval(matches)
        agrees = math.floor(100 * lower_bound) <= 100 * estimate <= math.ceil(100 * upper_bound)
    return AuditResult(
        key=key,
        matches=matches._asdict(),
        misses=misses._asdict(),
        precision=matches.same / decided_count if decided_count else None,
        interval=[low, high],
        missed=missed_bounds,
        most_recall=max_true_positives / (max_true_positives + missed_bounds[0])
        if missed_bounds and max_true_positives
        else None,
        estimate=estimate,
        agrees=agrees,
        margin=margin,
        further=count_additional_verdicts(matches, margin),
    )

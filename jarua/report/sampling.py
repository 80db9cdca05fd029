"""Audit sampling of predicted matches and likely misses. Every prefix is a uniform random sample."""

from typing import Literal

import numpy as np
import pyarrow.compute as pc

from jarua.ml.core.pairs import Pairs
from jarua.report.run_results import RunResults
from jarua.schemas.tables import PAIR_ENDS

type Stratum = Literal["matches", "misses"]

MIN_MISS_PROBABILITY = 0.05
"""The minimum probability of a likely miss, a pair of unmatched accounts. Each account keeps only its top pair."""
DEFAULT_SAMPLE_SIZE = 100
MATCHES_PER_MISS = 2


def build_shuffled_strata(results: RunResults) -> dict[Stratum, Pairs]:
    """Return the predicted matches and the likely misses, each in a random order that the run's seed determines."""
    chosen = Pairs(*(results.chosen_pairs[end].to_numpy() for end in PAIR_ENDS))
    candidates = results.read_candidates(pc.field("probability") >= MIN_MISS_PROBABILITY, [*PAIR_ENDS, "probability"])
    candidates = candidates.sort_by([("probability", "descending")])
    misses = Pairs(*(candidates[end].to_numpy() for end in PAIR_ENDS))
    is_unmatched = (results.partner_indices[misses.source] < 0) & (results.partner_indices[misses.target] < 0)
    misses = misses.take(
        results.person_indices[misses.source] != results.person_indices[misses.target]
        if results.is_multi_network
        else is_unmatched
    )
    for end in PAIR_ENDS:
        misses = misses.take(np.sort(np.unique(getattr(misses, end), return_index=True)[1]))
    strata: dict[Stratum, Pairs] = {
        "matches": chosen.take(results.is_published & ~results.chosen_pairs["anchor"].to_numpy()),
        "misses": misses,
    }
    rng = np.random.default_rng([results.settings.seed, *b"audit"])
    return {name: pairs.take(rng.permutation(pairs.size)) for name, pairs in strata.items()}


def draw_audit_sample(strata: dict[Stratum, Pairs], size: int) -> list[tuple[int, int]]:
    """Draw `size` matches and proportionally many misses, interleaved randomly to conceal the stratum."""
    matches, misses = strata["matches"].take(slice(size)), strata["misses"].take(slice(size // MATCHES_PER_MISS))
    pairs, arrival_times = Pairs.concatenate(matches, misses), []
    for seed, (count, mean_interval) in enumerate([(matches.size, 1), (misses.size, MATCHES_PER_MISS)]):
        arrival_times.append(np.random.default_rng(seed).exponential(mean_interval, count).cumsum())
    source, target = pairs.take(np.argsort(np.concatenate(arrival_times)))
    return list(zip(source.tolist(), target.tolist(), strict=True))

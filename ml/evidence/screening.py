"""Wide tables: all attributes are compared as one, and only those that tell most also one by one.

Each attribute brings some twenty measures and several searches, so hundreds of survey answers would multiply the cost.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.evidence.across import BY_COLUMN
from jarua.ml.evidence.comparison import Comparison, closeness, inner_product
from jarua.schemas.results import Feature

FEW = 12
"""With more attributes, no single one need find a user's partner, so they are also searched together."""
SIGNIFICANT = 4.0
"""Standard errors. So high that no attribute is chosen for agreeing by chance in the anchors that a fold will hide."""
MOST_ANCHORS = 2000


def screened(networks: Dataset, anchors: Pairs, most: int, earlier: Collection[Feature] = ()) -> Dataset:
    """With at most so many text and number attributes. An update keeps to the `earlier` model's measures if it can."""
    groups = {measure.group for measure in earlier}
    networks = replace(networks, previous_features=frozenset(earlier))
    if len(networks.texts) + len(networks.numbers) <= FEW and BY_COLUMN not in earlier:
        return networks
    counts = {name: tfidf.count_tokens(texts.words) for name, texts in networks.texts.items()}
    counts |= {name: tfidf.encode_one_hot(tfidf.encode_numbers(values)) for name, values in networks.numbers.items()}
    shared = {name for name, rows in counts.items() if all(rows[side.start : side.stop].nnz for side in networks.users)}
    if earlier and BY_COLUMN not in earlier and shared <= groups:
        return networks
    kept: Collection[str] = counts.keys()
    if len(counts) > most:
        kept = groups if BY_COLUMN in earlier else _telling(networks, counts, anchors)[:most]
    return replace(
        networks,
        texts={name: texts for name, texts in networks.texts.items() if name in kept},
        text_embeddings={name: rows for name, rows in networks.text_embeddings.items() if name in kept},
        numbers={name: values for name, values in networks.numbers.items() if name in kept},
        column_token_counts=sp.hstack(list(counts.values()), format="csr"),
    )


def _telling(networks: Dataset, counts: Mapping[str, sp.csr_array], anchors: Pairs) -> list[str]:
    """First those in which the anchors agree, then by the words that just one user on each side holds."""
    sample = anchors.take(np.random.default_rng(0).permutation(anchors.size)[:MOST_ANCHORS])

    def worth(name: str) -> tuple[bool, int]:
        measure = Feature(name, "")
        if (values := networks.numbers.get(name)) is None:
            comparison = inner_product(measure, tfidf.compute_tfidf(counts[name]))
        else:
            comparison = closeness(measure, ~np.isnan(values), values)
        return _agree(comparison, sample), _lone_pairs(counts[name], networks.users)

    worths = {name: own for name in counts if any(own := worth(name))}
    return sorted(worths, key=worths.__getitem__, reverse=True)


def _agree(comparison: Comparison, anchors: Pairs) -> bool:
    """Whether the anchors' two users are more alike than those of two different anchors."""
    gains = comparison(anchors) - comparison(Pairs(anchors.source, np.roll(anchors.target, 1)))
    gains = gains[~np.isnan(gains)]
    return bool(gains.sum() > SIGNIFICANT * np.linalg.norm(gains))


def _lone_pairs(counts: sp.csr_array, users: IndexRanges) -> int:
    holders = (np.bincount(counts[side.start : side.stop].indices, minlength=counts.shape[1]) for side in users)
    return int(np.logical_and(*(count == 1 + users.is_multi_network for count in holders)).sum())

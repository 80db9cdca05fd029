"""Tests of content-based sampling on both engines."""

import hashlib
import random

from jarua.pipelines.sampling import sample_per_group
from tests.frames import INT64, STRING, collect_sorted_rows, make_frame


def test_each_engine_samples_the_items_with_the_lowest_md5_digests(engine):
    rng, seed, size = random.Random(0), 2**31 - 1, 3
    groups = [None, *("".join(rng.choices("abé苔", k=length)) for length in range(70))]
    items = {group: [rng.randrange(-(2**63), 2**63) for _ in range(rng.randrange(1, 9))] for group in groups}
    rows = make_frame(engine, [(item, group) for group in groups for item in items[group]], 3, item=INT64, text=STRING)

    def compute_digest(*values):
        return hashlib.md5(",".join(str(value) for value in values if value is not None).encode()).hexdigest()

    expected = [
        (item, group, rank)
        for group in groups
        for rank, item in enumerate(sorted(items[group], key=lambda item: compute_digest(seed, group, item))[:size], 1)
    ]
    assert collect_sorted_rows(sample_per_group(rows, size, seed, "item", "text")) == sorted(expected)

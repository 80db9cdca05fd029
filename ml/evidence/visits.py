"""Time and place: rare coincidences at several scales, daily rhythms, and the periods in which users were active."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.checkins import DAY, HOUR, Checkins, estimate_clock_offset, estimate_diurnal_offset
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.dot_products import compute_paired_dot
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import replace_values, scale_matrix
from jarua.ml.core.vectors import normalize_rows
from jarua.ml.evidence.comparison import Comparison, Material, Part, closeness, inner_product
from jarua.schemas.results import POST_PLACES_GROUP, POST_TIMES_GROUP, Feature

LEVELS = {"400 m": 9, "1 km": 8, "3 km": 7, "7 km": 6, "50 km": 4, "350 km": 2}
MEETINGS = [
    ("within 3 km", "hours", 3 * HOUR),
    ("within 7 km", "days", 3 * DAY),
    ("within 50 km", "days", 3 * DAY),
    ("within 50 km", "months", 60 * DAY),
    ("by name", "days", 3 * DAY),
]
"""How near two places are, and a span of time in words and in seconds."""
MOMENTS = {"minutes": 10 * 60, "hours": 3 * HOUR}
PERIOD = 30 * DAY


def on_one_clock(networks: Dataset, anchors: Pairs) -> Dataset:
    """With the target's times moved to the source's clock."""
    if (visits := networks.checkins) is None or networks.users.is_multi_network:
        return networks
    is_source, pair_of = visits.user < networks.users.target.start, np.full(networks.users.stop, -1)
    pair_of[anchors.source] = pair_of[anchors.target] = np.arange(anchors.size)
    offset = estimate_clock_offset(visits.time, is_source, pair_of[visits.user])
    if offset is None:
        spots = visits.place if np.isnan(visits.lat).all() else visits.compute_h3_cells([LEVELS["400 m"]])[0]
        offset = estimate_clock_offset(visits.time, is_source, spots)
    if offset is None:
        offset = estimate_diurnal_offset(visits.time, is_source)
    return replace(networks, checkins=visits._replace(time=visits.time - offset * ~is_source), clock_offset=offset)


def parts(material: Material) -> list[Part]:
    if (visits := material.networks.checkins) is None:
        return []
    return [partial(part, visits, material.networks.users.stop) for part in (_places, _times)]


def _places(visits: Checkins, users: int) -> Iterator[Comparison]:
    spots = {"by name": visits.place}
    if not np.isnan(visits.lat).all():
        spots |= dict(
            zip((f"within {width}" for width in LEVELS), visits.compute_h3_cells([*LEVELS.values()]), strict=True)
        )
    for label, codes in spots.items():
        counts = visits.count_codes(codes, users)
        yield inner_product(
            Feature(POST_PLACES_GROUP, f"places in common, {label}"), tfidf.compute_tfidf(counts), own=True
        )
        yield _likelihood(
            Feature(POST_PLACES_GROUP, f"how well each user's places foretell the other's, {label}"), counts
        )
    for label, words, seconds in (meeting for meeting in MEETINGS if meeting[0] in spots):
        measure = Feature(POST_PLACES_GROUP, f"at the same place in the same {words}, {label}")
        yield _coincidences(measure, visits, users, seconds, spots[label])
    if (posts := np.bincount(visits.user[~np.isnan(visits.lat)], minlength=users)).any():
        for side in range(2):
            measure = Feature(POST_PLACES_GROUP, f"the {Pairs._fields[side]} user's located posts", False)
            yield Comparison(measure, posts > 0, partial(_of_side, posts, side))


def _of_side(values: np.ndarray, side: int, pairs: Pairs) -> np.ndarray:
    return values[pairs[side]]


def _likelihood(measure: Feature, counts: sp.csr_array) -> Comparison:
    """The mean, over one user's posts, of how much likelier their place is for the other user than for anyone."""
    damped = replace_values(counts, np.sqrt(counts.data))
    shares = keep_top_k_per_row(scale_matrix(damped, 1 / damped.sum(1).clip(1)), 2 * tfidf.MAX_TOKENS_PER_ROW)
    usual = shares.sum(0) / max(1, np.count_nonzero(np.diff(shares.indptr)))
    lifts = replace_values(shares, np.log1p(shares.data / usual[shares.indices]))

    def compare(pairs: Pairs) -> np.ndarray:
        return compute_paired_dot(shares, pairs, lifts) + compute_paired_dot(lifts, pairs, shares)

    return Comparison(measure, np.diff(shares.indptr) > 0, compare)


def _coincidences(measure: Feature, visits: Checkins, users: int, seconds: float, spots: np.ndarray) -> Comparison:
    """The spans of time that two users share at a spot, each by its rarity. Two grids of spans overlap by half."""
    is_known = (spots >= 0) & ~np.isnan(visits.time)
    halves = np.nan_to_num(2 * (visits.time - np.nanmin(visits.time, initial=np.inf)) / seconds).astype(np.int64)
    grids = (np.where(is_known, spots.astype(np.int64) << 32 | (halves + shift) // 2, -1) for shift in (0, 1))
    held = sp.hstack([visits.count_codes(codes, users) for codes in grids], format="csr").sign()
    is_shared = np.bincount(held.indices, minlength=held.shape[1]) > 1
    rows = scale_matrix(held, columns=is_shared * np.sqrt(tfidf.compute_idf(held) / 2))
    rows.eliminate_zeros()
    shared = inner_product(measure, keep_top_k_per_row(rows, 4 * tfidf.MAX_TOKENS_PER_ROW))
    return replace(shared, present=np.diff(held.indptr) > 0)


def _times(visits: Checkins, users: int) -> Iterator[Comparison]:
    is_timed = ~np.isnan(visits.time)
    if not is_timed.any():
        return
    user, time = visits.user[is_timed], visits.time[is_timed]
    posts = np.bincount(user, minlength=users)
    for words, seconds in MOMENTS.items():
        measure = Feature(POST_TIMES_GROUP, f"posting in the same {words}")
        yield _coincidences(measure, visits, users, seconds, np.zeros(len(is_timed), int))
    yield _rhythm(user, time, users)
    periods = visits.count_codes(
        np.where(is_timed, np.nan_to_num(visits.time - time.min()) // PERIOD, -1).astype(int), users
    )
    yield replace(
        inner_product(Feature(POST_TIMES_GROUP, "active in the same months"), tfidf.compute_tfidf(periods)), rows=None
    )
    for words, at in ("first", posts.cumsum() - posts), ("last", posts.cumsum() - 1):
        yield closeness(
            Feature(POST_TIMES_GROUP, f"closeness of the {words} posts"), posts > 0, time.take(at, mode="clip") / DAY
        )
    yield closeness(Feature(POST_TIMES_GROUP, "like numbers of posts"), posts > 0, np.log1p(posts))


def _rhythm(user: np.ndarray, time: np.ndarray, users: int) -> Comparison:
    """The posts in each hour of the day beyond what is usual, smoothed. A few posts make a short row."""
    from scipy.ndimage import convolve1d

    counts = np.bincount(user * 24 + (time % DAY // HOUR).astype(int), minlength=24 * users).reshape(users, 24)
    smooth = convolve1d(counts.astype(np.float32), np.array([1, 3, 4, 3, 1]) / 12, mode="wrap")
    posts, usual = counts.sum(1, keepdims=True), smooth.sum(0) / len(time) + 1e-3
    rows = normalize_rows((smooth - posts * usual) / np.sqrt(usual)) * np.sqrt(posts / (posts + 4), dtype=np.float32)
    return Comparison(Feature(POST_TIMES_GROUP, "daily rhythm"), posts[:, 0] > 0, partial(compute_paired_dot, rows))

"""Check-ins (post times and locations): H3 cells, and estimates of the clock offset between two networks."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

HOUR, DAY = 3600, 86_400
MAX_H3_RESOLUTION = 9
"""The finest H3 resolution used. Its cells are about 400 m across; each coarser resolution is 2.6 times as wide."""
MAX_OFFSET_SECONDS, OFFSET_BIN_SECONDS = 26 * HOUR, HOUR // 2
"""The offset is bounded by the largest difference between two time zones."""
MAX_COMPARED_PAIRS = 2_000_000
MIN_Z_SCORE = 5.0
"""The number of standard deviations by which an offset's signal must exceed the background."""


class Checkins(NamedTuple):
    """Parallel arrays with one entry per post, sorted by user and time. A missing value is NaN, or -1 in `place`."""

    user: np.ndarray
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray
    place: np.ndarray

    def compute_h3_cells(self, resolutions: list[int]) -> list[np.ndarray]:
        """Return, for each of `resolutions`, the dense code of each post's H3 cell, or -1 without coordinates."""
        import h3.api.basic_int as h3

        is_located = ~np.isnan(self.lat)
        points, point_indices = np.unique((self.lat + 1j * self.lon)[is_located].round(4), return_inverse=True)
        finest_cells = pc.dictionary_encode(
            pa.array(h3.latlng_to_cell(p.real, p.imag, MAX_H3_RESOLUTION) for p in points.tolist())
        )
        cell_codes = np.full((len(resolutions), len(self.user)), -1)
        for row, resolution in zip(cell_codes, resolutions, strict=True):
            parents = [h3.cell_to_parent(cell, resolution) for cell in finest_cells.dictionary.to_pylist()]
            row[is_located] = np.unique(parents, return_inverse=True)[1][finest_cells.indices.to_numpy()][point_indices]
        return list(cell_codes)

    def count_codes(self, codes: np.ndarray, user_count: int) -> sp.csr_array:
        """Return a [user_count, distinct codes] matrix of post counts. Posts whose code is -1 are excluded."""
        has_code = codes >= 0
        encoded = pc.dictionary_encode(codes[has_code])
        coordinates = self.user[has_code].astype(np.int32), encoded.indices.to_numpy()
        return sp.csr_array(
            (np.ones(has_code.sum(), np.float32), coordinates), (user_count, max(1, len(encoded.dictionary)))
        )


def estimate_clock_offset(time: np.ndarray, is_source: np.ndarray, group: np.ndarray) -> float | None:
    """Return the seconds by which the target's clock is ahead, or None if no offset is significant.

    Posts in the same `group`, such as an anchor pair or a small cell, are often simultaneous, so the histogram of their
    time differences peaks at the offset. Posts whose `group` is -1 are excluded.
    """
    is_used = (group >= 0) & ~np.isnan(time)
    if not is_used.any():
        return None
    # Put all groups on one timeline, separated by more than the maximum offset.
    timeline = time - time[is_used].min() + group * (np.ptp(time[is_used]) + 3 * MAX_OFFSET_SECONDS)
    source, target = (np.sort(timeline[is_used & network_mask]) for network_mask in (is_source, ~is_source))
    start, stop = (np.searchsorted(target, source + offset) for offset in (-MAX_OFFSET_SECONDS, MAX_OFFSET_SECONDS))
    counts = (stop - start) * (np.arange(len(source)) % (1 + (stop - start).sum() // MAX_COMPARED_PAIRS) == 0)
    target_indices = np.arange(counts.sum()) + np.repeat(start - (counts.cumsum() - counts), counts)
    bins = np.rint(
        (target[target_indices] - np.repeat(source, counts) + MAX_OFFSET_SECONDS) / OFFSET_BIN_SECONDS
    ).astype(int)
    histogram = np.bincount(bins, minlength=2 * MAX_OFFSET_SECONDS // OFFSET_BIN_SECONDS + 1)
    peak = int(histogram.argmax())
    # Daily periodicity adds peaks 24 hours apart, so compare the peak with the highest bin that is not near it.
    background = np.delete(histogram, np.s_[max(0, peak - 4) : peak + 5]).max()
    return (
        float(peak * OFFSET_BIN_SECONDS - MAX_OFFSET_SECONDS)
        if histogram[peak] > background + MIN_Z_SCORE * np.sqrt(background + 1)
        else None
    )


def estimate_diurnal_offset(time: np.ndarray, is_source: np.ndarray) -> float:
    """Return the seconds by which the target's clock is ahead, modulo a day, from the mean time of day of all posts.

    The result is rounded to hours. It is 0 unless both networks have a significant daily cycle.
    """
    phasors = [np.exp(2j * np.pi / DAY * time[network & ~np.isnan(time)]) for network in (is_source, ~is_source)]
    if any(abs(network.sum()) <= MIN_Z_SCORE * np.sqrt(len(network)) for network in phasors):
        return 0.0
    return float(HOUR * np.rint(np.angle(phasors[1].mean() / phasors[0].mean()) * 12 / np.pi))

"""The linear models' inner loop. It is apart from `squashing`, so that an explanation need not load numba."""

import numpy as np

from jarua.ml.core.jit import compile_kernel

_branchless = compile_kernel(error_model="numpy")
_ROOT_HALF = np.float32(0.5**0.5).view(np.int32)
_SERIES = tuple(np.float32(2 / power) for power in (7, 5, 3, 1))
_LOG_TWO = np.float32(np.log(2))


@_branchless
def _squashed(value: np.float32) -> np.float32:
    """Scoring is mostly this logarithm. Written out, it is taken of several values at once, in a sixth of the time.

    With x = m 2^e and m within a factor √2 of 1, log x = e log 2 + 2 artanh((m - 1) / (m + 1)).
    """
    one, zero = np.float32(1), np.float32(0)
    bits = np.float32(one + abs(value)).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    mantissa = np.int32(bits - np.int32(exponent << 23)).view(np.float32)
    ratio, series = (mantissa - one) / (mantissa + one), zero
    for coefficient in _SERIES:
        series = series * (ratio * ratio) + coefficient
    size = np.float32(exponent) * _LOG_TWO + ratio * series
    return size if value > 0 else (-size if value < 0 else zero)


@_branchless
def weighted_sum(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the squashed [measures, pairs]."""
    total = np.zeros(columns.shape[1], np.float32)
    for measure in range(len(weights)):
        weight, values = weights[measure], columns[measure]
        for p in range(len(total)):
            total[p] += weight * _squashed(values[p])
    return total

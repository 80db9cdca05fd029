"""In an update, a decision stands until the evidence has really changed."""

import numpy as np
from scipy.special import expit, logit

STANDING = 2.2
"""The log-odds by which a pair of the earlier run may fall short of the threshold, or of a rival, and still stay."""
NEWS = 1.0
"""The log-odds by which a pair that the earlier run left apart has to have risen, or else to clear the threshold."""


def steadied(chance: np.ndarray, were_together: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The probabilities to decide by. `earlier` has each pair's in the earlier run, or 0."""
    now, then = (logit(values.astype(np.float64).clip(1e-9, 1 - 1e-9)) for values in (chance, earlier))
    return expit(now + np.where(were_together, STANDING, -NEWS * (now - then < NEWS)))

"""How much larger one quantity is than another, from pairs of samples."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Gain(NamedTuple):
    mean: float
    low: float
    high: float


def mean_gain(differences: Float[np.ndarray, " pairs"], risk: float) -> Gain:
    """By Student's t. The truth lies under `low` with chance `risk`, and likewise over `high`."""
    from scipy.special import stdtrit  # Slow to import, and few runs need it.

    pairs, mean = len(differences), float(differences.mean())
    margin = float(stdtrit(pairs - 1, 1 - risk) * differences.std(ddof=1) / np.sqrt(pairs))
    return Gain(mean, mean - margin, mean + margin)

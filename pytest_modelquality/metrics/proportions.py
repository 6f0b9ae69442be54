"""The confidence interval of a proportion."""

import math


def compute_wilson_interval(proportion: float, shrinkage: float) -> tuple[float, float]:
    """Return Wilson's score interval. `shrinkage` is the squared critical value over the number of trials."""
    center = proportion + shrinkage / 2
    half_width = math.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4)
    return (center - half_width) / (1 + shrinkage), (center + half_width) / (1 + shrinkage)

"""How small a gain a test can confirm, and how many people it takes to confirm one."""

from math import ceil, sqrt

from scipy.special import stdtrit

from poseface.evaluation.statistics import Difference

POWER = 0.8
DISAGREEMENT = 0.15
"""The share of probes that one of two similar models gets right and the other wrong."""
_LIKENESS = 0.05
"""The correlation between the differences on two probes of one person."""
_MOST_PEOPLE = 10**6


def detectable_gain(people: int, probes: int) -> float:
    """The true gain in rank-1 that a paired test calls `better` four times in five."""
    each = probes / people
    spread = sqrt(DISAGREEMENT * (1 + (each - 1) * _LIKENESS) / probes + 2 / probes**2)
    return min(float(stdtrit(people - 1, 0.975) + stdtrit(people - 1, POWER)) * spread, 1.0)


def people_to_detect(gain: float, probes_a_person: float) -> int:
    people = 2
    while people < _MOST_PEOPLE and detectable_gain(people, ceil(people * probes_a_person)) > gain:
        people = ceil(people * 1.02)
    return people


def people_to_confirm(loss: Difference, people: int, probes: int, tolerance: float) -> int | None:
    """That a loss is within the tolerance, if it stays as it is estimated. `None` if it is not."""
    if (room := tolerance + loss["gain"]) <= 0:
        return None
    # The imagined disagreement shrinks with the square of the people, and the rest in proportion.
    imagined = 2 / probes**2
    observed = max(((loss["gain"] - loss["low"]) / stdtrit(people - 1, 0.975)) ** 2 - imagined, 0)
    needed = people + 1
    while needed < _MOST_PEOPLE:
        ratio = people / needed
        if stdtrit(needed - 1, 0.975) * sqrt(observed * ratio + imagined * ratio**2) <= room:
            break
        needed = ceil(needed * 1.02)
    return needed

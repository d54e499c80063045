"""Recognising constants that are exactly a simple fraction, or a fraction of a power of pi."""

import math
from typing import NamedTuple

_DENOMINATORS = (*range(1, 13), 16, 32)
_COMMON_DENOMINATOR = math.lcm(*_DENOMINATORS)
_PI_POWERS = (1, -1, 2, -2, 0.5, -0.5)
# A few units in the last place: 2*pi/3 depends on the order in which it was multiplied.
_ROUNDING = 1e-15
_SHORT_DIGITS = 7


class Spelling(NamedTuple):
    """`numerator / denominator * pi**pi_power`."""

    numerator: float
    denominator: float = 1
    pi_power: float = 0


def spell(value: float) -> Spelling:
    if fraction := simple_fraction(value):
        return Spelling(*fraction)
    for power in _PI_POWERS:
        if fraction := _near_fraction(value / math.pi**power):
            return Spelling(*fraction, power)
    if not is_short(value) and abs(value) > 1e-300:
        # x/9.81 is held as 0.1019367991845056*x.
        inverse = float(f"{1 / value:.{_SHORT_DIGITS}g}")
        if math.isclose(inverse * value, 1, rel_tol=_ROUNDING):
            return Spelling(1, inverse)
    return Spelling(value)


def is_short(value: float) -> bool:
    """Whether it has so few digits that it was typed or chosen, not fitted."""
    return math.isclose(float(f"{value:.{_SHORT_DIGITS}g}"), value, rel_tol=_ROUNDING)


def simple_fraction(value: float) -> tuple[int, int] | None:
    """(1, 3) for 1/3, but None where a decimal reads better, as 9.75 and 0.1 do."""
    fraction = _near_fraction(value)
    if fraction is None or fraction[0] / fraction[1] != value or fraction[1] in (1, 5, 10):
        return None
    numerator, denominator = fraction
    largest = 9 if 32 % denominator == 0 else 99
    return fraction if abs(numerator) <= largest else None


def _near_fraction(value: float) -> tuple[int, int] | None:
    if not 0.01 < abs(value) < 1000:
        return None
    scaled = value * _COMMON_DENOMINATOR
    if not math.isclose(scaled, round(scaled), rel_tol=_ROUNDING):
        return None
    shared = math.gcd(round(scaled), _COMMON_DENOMINATOR)
    numerator, denominator = round(scaled) // shared, _COMMON_DENOMINATOR // shared
    return (numerator, denominator) if denominator in _DENOMINATORS else None

"""Whole formulas in one step, from relations that are linear once the target is transformed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gsgp_export.arrays import Floats
from gsgp_export.engine.compact.form import Factor, Form, Term, scaled, variable
from gsgp_export.engine.compact.library import Library, Shelf
from gsgp_export.engine.compact.pursuit import Pursuit, Subset
from gsgp_export.engine.compact.sample import Sample, length
from gsgp_export.engine.compact.tangent import orthonormal

# The share of the loss that a tree must remove for each unit of its cost.
_PRICE = 0.06
_TERMS = 10
# Longer sums than this are series that mimic something else, unless they are exact.
_PLAUSIBLE_TERMS = 6


class Link(NamedTuple):
    """The target as an invertible function of a sum."""

    kind: str
    power: float
    # The sum that gives a target, and the target's slope by it.
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


def _power_link(power: float) -> Link:
    return Link("sum", power, lambda y: y ** (1 / power), lambda y: y ** (1 - 1 / power))


LINKS = [
    *map(_power_link, (1.0, -1.0, 0.5, -0.5)),
    Link("exp", 1.0, np.log, lambda y: y),
    Link("log", 1.0, np.exp, lambda y: np.exp(-y)),
    _power_link(2.0),
]


def sparse_sums(sample: Sample, shelf: Shelf, link: Link, most: int = _TERMS) -> Iterator[Form]:
    """The link of a sum of a few trees."""
    sign = 1.0 if link.kind == "log" or sample.mean >= 0 else -1.0
    unit = 1.0 if link.kind == "log" else sign * length(sample.target) / len(sample) ** 0.5
    target = sample.target / unit
    if link.power not in (1, -1) or link.kind == "exp":
        target = np.where(target > 0, target, np.nan)
    wanted, emphasis = link.inverse(target), sample.emphasis * link.slope(target)
    valid = np.isfinite(wanted * emphasis)
    if valid.mean() < 0.9:
        return
    emphasis = np.where(valid, emphasis / np.abs(emphasis[valid]).max(), 0.0)
    wanted = np.where(valid, wanted, 0.0) * emphasis
    pursuit = Pursuit(shelf.columns * emphasis, wanted, _PRICE * (shelf.costs + 2), sample.meter)
    for subset in _promising(pursuit.subsets(min(most, sample.units // 3))):
        yield (Term(unit, (Factor(link.kind, _sum(shelf, subset), link.power),)),)


def ratios(sample: Sample, shelf: Shelf, pivot: int, any_sign: bool) -> Iterator[Form]:
    """P / Q, from `y * Q = P`, where Q holds the tree at `pivot` and both are sparse sums."""
    unit, count = np.abs(sample.target).max(), len(shelf)
    emphasis = sample.emphasis / sample.emphasis.max()
    above = shelf.columns * emphasis
    below = above * (sample.target / unit)
    prices = _PRICE * (np.tile(shelf.costs, 2) + 2)
    # Trees much like the pivot would cancel it and leave 0 = 0, as negative weights tend to.
    likeness = (below @ below[pivot]) / np.linalg.norm(below, axis=1) / np.linalg.norm(below[pivot])
    prices[count:][np.abs(likeness) > 0.9999] = np.inf
    signed = None if any_sign else count
    pursuit = Pursuit(np.vstack([above, -below]), below[pivot], prices, sample.meter, signed)
    for members, weights, *_ in _promising(pursuit.subsets(min(_TERMS, sample.units // 3))):
        sides: list[Form] = [(), shelf.tree(pivot, 1.0)]
        for member, weight in zip(members, weights, strict=True):
            sides[member // count] += shelf.tree(member % count, weight)
        yield (Term(unit, (Factor("sum", sides[0]), Factor("sum", sides[1], -1.0))),)


def _promising(subsets: list[Subset]) -> list[Subset]:
    """An exact subset, or else the best at a low and at a high price for each member."""
    if exact := [subset for subset in subsets if subset.is_exact]:
        return exact[:1]
    short = {len(s.members): s for s in subsets if len(s.members) <= _PLAUSIBLE_TERMS}
    sizes = {min(short, key=lambda k: short[k].score + price * k) for price in (0, 1.5, 4) if short}
    return [short[size] for size in sorted(sizes)]


def _sum(shelf: Shelf, subset: Subset) -> Form:
    pairs = zip(subset.members, subset.weights, strict=True)
    return tuple(term for member, weight in pairs for term in shelf.tree(member, weight))


class Factoriser:
    """Products of powers, which are sums after taking logarithms of magnitudes."""

    def __init__(self, sample: Sample, library: Library) -> None:
        self._sample, self._curves = sample, library.curves
        self._features = [f for f in library.features if np.mean(sample.inputs[f] == 0) < 0.3]
        self._forced = np.vstack([np.ones(len(sample)), sample.logs[self._features]])
        self._logs = np.log(np.maximum(np.abs(self._curves.values), np.float32(1e-30)))

    def monomial(self, wanted: Floats, emphasis: Floats) -> tuple[Factor, ...]:
        """The powers of the inputs that best follow the size of `wanted`."""
        logs, forced, _ = self._prepared(wanted, emphasis)
        return self._powers(np.linalg.lstsq(forced.T, logs)[0][1:], False)

    def products(self, wanted: Floats, emphasis: Floats, most: int) -> Iterator[tuple[Factor, ...]]:
        """Factors whose product is about proportional to `wanted`; errors count by `emphasis`."""
        logs, forced, emphasis = self._prepared(wanted, emphasis)
        powers = np.linalg.lstsq(forced.T, logs)[0][1:]
        yield self._powers(powers, False)
        yield self._powers(powers, True)
        if not most or not len(self._curves):
            return
        basis, columns = orthonormal(forced), self._logs * emphasis
        whole = np.einsum("ij,ij->i", columns, columns)
        columns -= (columns @ basis.T) @ basis
        is_new = np.einsum("ij,ij->i", columns, columns) > 1e-9 * whole
        prices = np.where(is_new, _PRICE * self._curves.costs, np.inf)
        self._sample.meter.spent += 3e-9 * columns.size
        pursuit = Pursuit(columns, logs - (basis @ logs) @ basis, prices, self._sample.meter)
        scores, alone = pursuit.singles()
        choices = [subset[:2] for subset in pursuit.subsets(most) if len(subset.members) > 1]
        choices += [([k], alone[[k]]) for k in self._curves.leaders(-scores)[: 3 * most]]
        for members, weights in choices:
            curves = [self._raised(k, weight) for k, weight in zip(members, weights, strict=True)]
            taken = np.array([weight for _, weight in curves]) @ self._logs[members]
            powers = np.linalg.lstsq(forced.T, logs - taken * emphasis)[0][1:]
            yield (*self._powers(powers, False), *(factor for factor, _ in curves))

    def _prepared(self, wanted: Floats, emphasis: Floats) -> tuple[Floats, Floats, Floats]:
        logs = np.log(np.abs(wanted))
        valid = np.isfinite(logs + emphasis + self._forced.sum(axis=0))
        emphasis = np.where(valid, np.abs(emphasis), 0.0)
        emphasis /= emphasis.max() or 1.0
        forced = np.where(valid, self._forced, 0.0) * emphasis
        return np.where(valid, logs, 0.0) * emphasis, forced, emphasis

    def _powers(self, powers: Floats, free: bool) -> tuple[Factor, ...]:
        factors = []
        for feature, power in zip(self._features, np.clip(powers, -12, 12).tolist(), strict=True):
            if free and self._sample.positive[feature]:
                factors.append(Factor("input", feature, power, True))
            else:
                factors.append(variable(feature, _rounded(power, self._sample.inputs[feature])))
        return tuple(factors)

    def _raised(self, position: int, weight: float) -> tuple[Factor, float]:
        """A curve to about the power `weight`, and the power that it was given."""
        [(_, (factor,), _)] = self._curves.form(position)
        if factor.kind == "exp":
            return Factor("exp", scaled(factor.argument, float(weight))), weight
        power = float(np.clip(weight * factor.power, -8, 8))
        if factor.kind == "sum" and self._curves.values[position].min() > 0 and factor.power % 1:
            return factor._replace(power=power, free=True), power / factor.power
        power = _rounded(power, self._curves.values[position])
        power = power or float(np.sign(weight * factor.power))
        return factor._replace(power=power), power / factor.power


def _rounded(power: float, base: Floats) -> float:
    return round(2 * power) / 2 if base.min() >= 0 else float(round(power))

"""The last touches to a law: its shortest spelling, and whole numbers, fractions and pi."""

import math
from collections.abc import Iterator

from gsgp_export.engine.compact.form import (
    Factor,
    Form,
    Term,
    complexity,
    map_sums,
    scaled,
    spliced,
    thawed,
)
from gsgp_export.engine.compact.pruning import Pinning, fitted, pruned, score
from gsgp_export.engine.compact.rewrites import rewrites
from gsgp_export.engine.compact.sample import Sample
from gsgp_export.engine.compact.tangent import Tangent
from gsgp_export.engine.compact.tidy import outline, tidy
from gsgp_export.engine.compact.trees import Grammar
from gsgp_export.engine.compact.tuning import Fit, tune

# Each unit, and how much rarer than a plain fraction its multiples are taken to be.
_UNITS = {
    1.0: 1,
    math.pi: 4,
    1 / math.pi: 6,
    math.sqrt(2): 30,
    math.pi**2: 30,
    math.pi**-2: 30,
    math.tau**-0.5: 30,
    math.pi**-0.5: 60,
    math.pi**0.5: 60,
}
# A number snaps across at most this many standard errors,
_REACH = 3.0
# and only to a value so simple that one would rarely lie that near by chance.
_CHANCE = 0.25


def shortest(fit: Fit, sample: Sample, grammar: Grammar, price: float) -> Fit:
    """The same function in its shortest spelling, less any term that this shows to be idle."""

    def merit(candidate: Fit) -> float:
        return score(candidate, sample, price) + price * grammar.size(_plain(candidate.form))

    best = fit
    for _ in range(3):
        spellings = _spellings(thawed(snapped(best, sample).form), sample, grammar)
        fits = [pruned(fitted(form, sample, 8, 1e-4), sample, price) for form in spellings]
        better = min([best, *(fit for fit in fits if grammar.allows(fit.form))], key=merit)
        if merit(better) > merit(best) - 0.1 * price:
            break
        best = better
    return best


def _spellings(form: Form, sample: Sample, grammar: Grammar) -> list[Form]:
    """The few shortest rewrites found by a best-first search."""
    lengths: dict[Form, float] = {}
    seen, pending = set(), [form]
    for _ in range(int(complexity(form))):
        if not pending or sample.meter.control.expired():
            break
        for new in map(tidy, (parent := pending.pop(), *rewrites(parent))):
            sample.meter.spent += 2e-4
            if (key := outline(new)) not in seen and grammar.allows(new):
                seen.add(key)
                lengths[new] = grammar.size(_plain(new)) + 0.6 * complexity(new)
                pending.append(new)
        pending.sort(key=lambda form: -lengths[form])
    return sorted(lengths, key=lambda form: lengths[form])[:4]


def _plain(form: Form) -> Form:
    """Weights that are 1 but for rounding made 1, so that they count for nothing."""
    return map_sums(
        form,
        lambda terms: tuple(Term(1.0, t.factors) if abs(t.weight - 1) < 1e-9 else t for t in terms),
    )


def snapped(fit: Fit, sample: Sample) -> Fit:
    """Move tuned numbers to simple values, one by one, where that costs no accuracy."""
    fit = Fit(map_sums(fit.form, _fix_brackets), fit.loss)
    refused: set[float] = set()
    while not sample.meter.control.expired():
        tangent = Tangent(fit.form, sample)
        if not len(tangent.independent):
            break
        loss = max(fit.loss, sample.exact_loss / 100)
        allowance = max(loss * min(_REACH**2 / sample.units, 0.01), sample.exact_loss / 100)
        pinning = Pinning(tangent)
        reaches = pinning.spreads() * math.sqrt(allowance)
        options = [
            (*option, k)
            for k, (number, reach) in enumerate(zip(pinning.numbers, reaches, strict=True))
            if number not in refused
            for option in _simple_values(float(number), float(reach))
        ]
        if not options:
            break
        _, value, position = min(options)
        refused.add(pinning.numbers[position])
        pinning.pin(position, value)
        child = tune(pinning.form(), sample, 6, 1e-4)
        if child.loss <= fit.loss + 1.2 * allowance:
            fit = child
    return Fit(map_sums(tidy(fit.form), lambda terms: tuple(map(_sign_absorbed, terms))), fit.loss)


def _sign_absorbed(term: Term) -> Term:
    """-(a - b) as (b - a), and -log(a/b) as log(b/a)."""
    for j, factor in enumerate(term.factors if term.weight < 0 else ()):
        if factor.kind in ("input", "cos", "exp") or factor.power % 2 != 1:
            continue
        inner = factor.argument
        if factor.kind != "log" and 2 * sum(t.weight < 0 for t in inner) >= len(inner):
            inner = scaled(inner, -1.0)
        elif (
            factor.kind == "log" and len(inner) == 1 and min(f.power for f in inner[0].factors) < 0
        ):
            flipped = tuple(f._replace(power=-f.power) for f in inner[0].factors)
            inner = (Term(1 / inner[0].weight, flipped, inner[0].free),)
        else:
            continue
        factors = spliced(term.factors, j, factor._replace(argument=inner))
        return Term(-term.weight, factors, term.free)
    return term


def _fix_brackets(terms: Form) -> Form:
    """Stop tuning the leading weight of each bracket, which tidying has set to 1 or -1."""

    def fix(factor: Factor) -> Factor:
        if factor.kind != "sum" or abs(factor.argument[0].weight) != 1:
            return factor
        lead, *rest = factor.argument
        return factor._replace(argument=(lead._replace(free=False), *rest))

    return tuple(Term(weight, tuple(map(fix, factors)), free) for weight, factors, free in terms)


def _simple_values(number: float, reach: float) -> Iterator[tuple[float, float]]:
    """Pairs of (how densely values this simple lie, such a value within reach of the number)."""
    if not (0 < abs(number) < math.inf and reach < abs(number)):
        return
    candidates = [
        (rarity * denominator**2 / unit, round(number / unit * denominator) * unit / denominator)
        for unit, rarity in _UNITS.items()
        for denominator in (*range(1, 13), 16, 32)
        if abs(number / unit * denominator) < 1000
    ]
    for digits in range(7):
        density = 10 ** (digits + 1.5 - math.floor(math.log10(abs(number))) - 1)
        candidates.append((density, float(f"{number:.{digits}e}")))
    for density, value in candidates:
        if abs(value - number) <= reach and density * reach < _CHANCE:
            yield density * abs(number), value

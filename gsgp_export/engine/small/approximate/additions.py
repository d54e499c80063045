"""The terms that would gain most if they joined a form, judged to first order.

A small term `w * t` at some site changes the outputs by `w * response * t`. Scoring every curve of
every input at every site would cost far more than fitting. So a few slow functions of each input
show which (site, input) pairs have anything to gain, and only those get all their curves, with
what the present constants can absorb projected out.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gsgp_export.engine.small.approximate.curves import Curves, curves_of
from gsgp_export.engine.small.approximate.local_fit import LocalFit
from gsgp_export.engine.small.approximate.predictors import Predictors
from gsgp_export.engine.small.approximate.sites import Attachment, joined, site_at
from gsgp_export.engine.small.fitting import timings
from gsgp_export.engine.small.fitting.linear_algebra import FLOAT32_ROUNDING, largest, row_lengths
from gsgp_export.engine.small.form.algebra import Factor, Form, Term, scaled, sum_at
from gsgp_export.engine.small.form.functions import WAVES
from gsgp_export.support.arrays import Bools, Floats, Ints

# The nodes that attach a term to a sum or scale a term by it, and those that centre a factor.
_ATTACHING_NODES = _CENTRING_NODES = 2
# About the nodes of a curve, for screening before one is chosen.
_CURVE_NODES = 6
# How many (site, input) pairs get all their curves, and how many are scored as lines.
_CURVED_PAIRS, _LINE_PAIRS = 5, 96
# A new product starts from one of so many inputs, or from two of so many.
_PARTNERS, _PAIRED_PARTNERS = 32, 4
# The spread of the noise on the logarithms of the screening scores, so that rounds differ.
_SCREEN_NOISE = 0.3
# Of this many of the best, those within this cosine of a better one are passed over, as they would
# mostly be fitted to the same optimum.
_SHORTLIST, _MAX_COSINE = 24, 0.85
# A wave can imitate any bend, so only this share of its gain counts. Its likelihood-ratio statistic
# must also reach this, several times what the best of all useless terms does.
_WAVE_SHARE, _WAVE_EVIDENCE = 0.6, 80
# The nodes of an exponential around the whole sum, and the most that its exponent starts to vary.
_LINK_NODES, _LINK_SPREAD = 3, 0.7


class Addition(NamedTuple):
    """A larger form, and how far it should lower the logarithm of the loss for each node."""

    form: Form
    score: float


class _Sites(NamedTuple):
    sites: list[Attachment]
    # The outputs' derivative by a constant at each site is its response times its length.
    responses: Floats
    lengths: Floats
    # The nodes that a new term needs at each, beyond its own.
    nodes: Ints
    # Shaped (sites, predictors): whether a line there would multiply two marks of one column.
    clashes: Bools


class _Candidates(NamedTuple):
    """Terms at sites: how each would change the outputs, and what it is."""

    directions: Floats
    site: Ints
    predictor: Ints
    # The position among the predictor's curves, or -1 for the predictor itself.
    curve: Ints
    kinds: np.ndarray
    nodes: Ints


class Additions:
    """Proposes larger forms."""

    def __init__(self, predictors: Predictors, rng: np.random.Generator) -> None:
        self._predictors, self._rng, self._sample = predictors, rng, predictors.sample
        self._curves: dict[int, Curves] = {}
        self._functions = functions = predictors.grammar.functions
        self._may_nest = not functions.isdisjoint(("add", "sub"))
        self._may_scale = self._may_nest and "mul" in functions
        # Where the user's list offers no other bend, waves have to serve.
        self.doubts_waves = "tanh" in functions
        weights = self._sample.sqrt_weights
        self._sqrt_weights = (weights / weights.max()).astype(np.float32)

    def best(self, fit: LocalFit, free_nodes: int, overhead: float) -> Iterator[Addition]:
        """Forms with one more term, which change the outputs in different ways, the best first.

        Gains are compared for each node added, plus `overhead` nodes.
        """
        basis, size, sites = fit.basis, math.sqrt(fit.loss), self._sites(fit)
        residuals = (fit.residuals / size).astype(np.float32)
        absorbed = basis @ residuals
        residuals -= absorbed @ basis
        candidates = self._candidates(sites, residuals, free_nodes)
        directions = candidates.directions
        self._sample.counter.charge(
            timings.ADDITIONS, directions.size, directions.size * len(basis)
        )
        inside = directions @ basis.T
        whole = np.einsum("kn,kn->k", directions, directions)
        outside = np.maximum(whole - np.einsum("kp,kp->k", inside, inside), 0)
        outside += FLOAT32_ROUNDING * whole
        correlations = directions @ residuals
        weights = np.nan_to_num(correlations / outside)
        scores = self._scores(weights * correlations, candidates, sites, free_nodes, overhead)
        for k in _distinct(scores, directions, inside, outside):
            moves = (absorbed - weights[k] * inside[k]) @ fit.whitener * size
            weight = float(weights[k]) * size / sites.lengths[candidates.site[k]]
            form = fit.compiled.form(fit.constants + moves)
            yield Addition(self._joined(form, candidates, k, sites, weight), float(scores[k]))

    def linked(self, fit: LocalFit, overhead: float) -> Addition | None:
        """The whole sum inside an exponential, for effects that multiply."""
        if sum(bool(term.factors) for term in fit.form) < 2 or "exp" not in self._functions:
            return None
        outputs = self._sample.target - fit.residuals / self._sample.sqrt_weights
        mean = float(outputs.mean())
        spread = float(row_lengths((outputs - mean)[None])[0]) / math.sqrt(len(outputs))
        # To second order, (exp(bend * u) - 1) / bend is u + bend * u**2 / 2.
        direction = ((outputs - mean) / spread) ** 2 / 2 * (spread * self._sample.sqrt_weights)
        inside = fit.basis @ direction
        outside = direction - inside @ fit.basis
        bend = float(outside @ fit.residuals / (outside @ outside))
        gain = bend * float(outside @ fit.residuals) / fit.loss
        if not gain > 0:
            return None
        bend = min(max(bend, -_LINK_SPREAD), _LINK_SPREAD)
        form = fit.compiled.form(fit.constants - bend * inside @ fit.whitener)
        exponent = scaled((*form, Term(-mean)), bend / spread)
        linked = Term(spread / bend, (Factor("exp", exponent),)), Term(mean - spread / bend)
        return Addition(linked, gain / (_LINK_NODES + overhead))

    def _sites(self, fit: LocalFit) -> _Sites:
        """The outer sum, alone and then times partners, and last the sites inside the form."""
        values, sizes = self._predictors.values, self._predictors.sizes.tolist()
        singles, pairs = self._partners(fit)
        groups = [(), *((k,) for k in singles.tolist()), *map(tuple, pairs.tolist())]
        sites = [Attachment(partners=group, level=int(bool(group))) for group in groups]
        outer = np.vstack([np.ones_like(values[:1]), values[singles], values[pairs].prod(axis=1)])
        outer *= self._sqrt_weights
        lengths = row_lengths(outer)
        slots, weights = [], []
        for k, (path, i, factor) in enumerate(fit.compiled.slots if self._may_nest else ()):
            site = site_at(fit.form, path, i, not self.doubts_waves) if factor is None else None
            if site and (self._may_scale or site.term is None):
                sites.append(site)
                slots.append(k)
                weights.append(1.0 if site.term is None else fit.constants[k])
        inner = fit.jacobian[slots] / fit.lengths[slots, None]
        nodes = [
            sum(sizes[k] + _CENTRING_NODES for k in partners) + _CENTRING_NODES * bool(partners)
            for _, _, partners, _, _ in sites
        ]
        return _Sites(
            sites,
            np.vstack([outer / lengths[:, None], inner], dtype=np.float32),
            np.hstack([lengths * self._sample.sqrt_weights.max(), fit.lengths[slots] * weights]),
            np.array(nodes) + _ATTACHING_NODES,
            self._clashes(fit.form, sites),
        )

    def _clashes(self, form: Form, sites: list[Attachment]) -> Bools:
        """The grammar would refuse these, and they would crowd out the terms that it allows."""
        predictors, grammar = self._predictors, self._predictors.grammar
        columns = np.array([grammar.marked_columns.get(k, -1) for k in predictors.features])
        clashes = np.zeros((len(sites), len(columns)), bool)
        if (columns < 0).all():
            return clashes
        for row, (path, term, partners, _, _) in zip(clashes, sites, strict=True):
            factors = list(map(predictors.factor, partners))
            factors += () if term is None else sum_at(form, path)[term].factors
            for depth, (i, j) in enumerate(path):
                around = sum_at(form, path[:depth])[i].factors
                factors += around[:j] + around[j + 1 :]
            for column in grammar.columns_marked_in(factors):
                row |= columns == column
        return clashes

    def _partners(self, fit: LocalFit) -> tuple[Ints, Ints]:
        """The inputs, and pairs of them, that a new product may start from.

        Of three inputs that matter only as a product, no one or two show in the residuals. But the
        residuals grow with the size of each.
        """
        count = len(self._predictors) * self._may_scale
        singles = np.argsort(np.arange(1, count + 1) * self._rng.random(count))[:_PARTNERS]
        sizes = np.abs(fit.residuals / np.abs(fit.residuals).max()).astype(np.float32)
        growth = np.abs(self._predictors.values[:count]) @ (sizes - sizes.mean())
        pairs = list(combinations(np.argsort(-growth)[:_PAIRED_PARTNERS].tolist(), 2))
        marked, features = self._predictors.grammar.marked_columns, self._predictors.features
        pairs = [(a, b) for a, b in pairs if marked.get(features[a], -1) != marked.get(features[b])]
        return singles, np.array(pairs, int).reshape(-1, 2)

    def _candidates(self, sites: _Sites, residuals: Floats, free_nodes: int) -> _Candidates:
        """Each input in the outer sum, the best lines elsewhere, and the best pairs' curves."""
        values, sizes = self._predictors.values, self._predictors.sizes
        signals = sites.responses * residuals
        scores = (signals @ values.T) ** 2 / (sites.nodes[:, None] + sizes + _ATTACHING_NODES)
        scores[sites.clashes], scores[0] = -1, np.inf
        site, line = np.array(largest(scores, len(values) + _LINE_PAIRS)).T
        site, line = site[is_open := ~sites.clashes[site, line]], line[is_open]
        parts = [(site, line, np.full(len(line), -1), np.full(len(line), "input"), sizes[line])]
        pairs = [
            (*pair, self._curves_of(pair[1])) for pair in self._pairs(sites, signals, free_nodes)
        ]
        start = len(line)
        count = start + sum(len(curves.sizes) for _, _, curves in pairs)
        directions = np.empty((count, len(residuals)), np.float32)
        np.multiply(sites.responses[site], values[line], out=directions[:start])
        for s, predictor, curves in pairs:
            count = len(curves.sizes)
            np.multiply(curves.columns, sites.responses[s], out=directions[start : start + count])
            start += count
            where = np.full(count, s), np.full(count, predictor), np.arange(count)
            parts.append((*where, curves.kinds, curves.sizes))
        site, line, curve, kinds, nodes = map(np.concatenate, zip(*parts, strict=True))
        return _Candidates(directions, site, line, curve, kinds, nodes + sites.nodes[site])

    def _pairs(self, sites: _Sites, signals: Floats, free_nodes: int) -> list[tuple[int, int]]:
        """The (site, predictor) pairs along which the residuals vary most."""
        profiles, curved = self._predictors.profiles, self._predictors.curved
        if not len(curved):
            return []
        products = signals @ profiles.reshape(-1, signals.shape[1]).T
        self._sample.counter.charge(timings.SCREEN_PAIRS, len(signals) * profiles.size)
        scores = (products**2).reshape(len(signals), len(curved), -1).sum(axis=2)
        is_open = [site.takes_curves for site in sites.sites] & (sites.nodes < free_nodes)
        scores *= (is_open / (sites.nodes + _CURVE_NODES))[:, None]
        scores *= np.exp(self._rng.normal(0, _SCREEN_NOISE, scores.shape))
        # The outer sum always gets a pair, as its terms are the easiest to read.
        scores[0, np.argmax(scores[0])] = np.inf
        return [(s, int(curved[k])) for s, k in largest(scores, _CURVED_PAIRS) if scores[s, k] > 0]

    def _curves_of(self, predictor: int) -> Curves:
        if predictor not in self._curves:
            self._curves[predictor] = curves_of(self._predictors, predictor)
        return self._curves[predictor]

    def _scores(
        self, shares: Floats, candidates: _Candidates, sites: _Sites, free: int, overhead: float
    ) -> Floats:
        """From the share of the loss that each removes. Each level of nesting counts as a node."""
        gains = -np.log1p(-np.minimum(shares, 1 - FLOAT32_ROUNDING))
        if self.doubts_waves:
            is_wave = (candidates.kinds == WAVES[0]) | (candidates.kinds == WAVES[1])
            is_evident = gains * self._sample.n_groups > _WAVE_EVIDENCE
            gains *= np.where(is_wave, _WAVE_SHARE * is_evident, 1.0)
        levels = np.array([site.level for site in sites.sites])[candidates.site]
        costs = candidates.nodes + levels + overhead
        # The count of nodes is rough, so one too many is worth a try.
        return np.where(candidates.nodes <= free + 1, gains / costs, 0.0)

    def _joined(
        self, form: Form, candidates: _Candidates, k: int, sites: _Sites, weight: float
    ) -> Form:
        site, predictor = sites.sites[candidates.site[k]], int(candidates.predictor[k])
        curve, line = int(candidates.curve[k]), self._predictors.line
        new = line(predictor) if curve < 0 else self._curves[predictor].form(curve)
        # To first order, scaling a term by a logarithm is giving it a power of the input.
        as_power = candidates.kinds[k] == "log" and "pow" in self._functions
        return joined(form, site, scaled(new, weight), [line(p) for p in site.partners], as_power)


def _distinct(scores: Floats, directions: Floats, inside: Floats, outside: Floats) -> Iterator[int]:
    """The best candidates that differ once the present constants' directions are projected out."""
    top = np.array(largest(scores, _SHORTLIST))[:, 0]
    overlaps = directions[top] @ directions[top].T - inside[top] @ inside[top].T
    alike = overlaps**2 > _MAX_COSINE**2 * outside[top] * outside[top, None]
    taken: list[int] = []
    for rank, k in enumerate(top.tolist()):
        if scores[k] > 0 and not alike[rank, taken].any():
            taken.append(rank)
            yield k

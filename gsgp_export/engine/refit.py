"""Carrying a fit's candidates on to more rows. A small formula keeps its form, a large its size."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from gsgp_export.engine.baselines import Baseline, refit_baselines
from gsgp_export.engine.blend import Blend, bounded
from gsgp_export.engine.candidate import Candidate
from gsgp_export.engine.lab.forms import OpenForm, refit_forms
from gsgp_export.engine.large.crossover import Mixture
from gsgp_export.engine.large.refit import refit_mixtures
from gsgp_export.engine.problem import Control, Problem
from gsgp_export.engine.small.candidates import SmallFormula
from gsgp_export.engine.small.refit import refit_small_formulas
from gsgp_export.engine.small.with_tables import FormulaWithTables, refit_with_tables
from gsgp_export.expr.history import History, Recorder
from gsgp_export.expr.reconstruction import reconstruct

# Takes all the sources of one kind, the problem that they were fitted to and the one with more
# rows. Records each source as tuned on the latter, and returns the new individuals.
Refitter = Callable[[Sequence[Any], Problem, Problem, Control, Recorder], list[int]]

# By the type of `Candidate.source`. A candidate of any other kind is kept as it is.
_REFITTERS: dict[type, Refitter] = {
    Mixture: refit_mixtures,
    SmallFormula: refit_small_formulas,
    FormulaWithTables: refit_with_tables,
    Baseline: refit_baselines,
    OpenForm: refit_forms,
}


def can_refit(candidate: Candidate) -> bool:
    """Whether the candidate's search has a way to tune it on other rows."""
    return type(_parents(candidate)[0].source) in _REFITTERS


def refit_candidates(
    candidates: Sequence[Candidate],
    history: History,
    before: Problem,
    problem: Problem,
    control: Control,
) -> tuple[History, list[int]]:
    """A new history, and each candidate's individual in it. The problems share their features."""
    recorder = Recorder(problem.n_inputs)
    parents = {id(parent): parent for candidate in candidates for parent in _parents(candidate)}
    refitted = _refitted(list(parents.values()), history, before, problem, control, recorder)
    steps, individuals = dict(zip(parents, refitted, strict=True)), []
    for candidate in candidates:
        if isinstance(blend := candidate.source, Blend):
            large = steps[id(blend.large)]
            small = bounded(steps[id(blend.small)], problem, recorder)
            individuals.append(recorder.crossover([(1 - blend.share, large), (blend.share, small)]))
        else:
            individuals.append(steps[id(candidate)])
    return recorder.history(), individuals


def _parents(candidate: Candidate) -> list[Candidate]:
    """The candidates that must be tuned for this one: itself, unless it is a blend."""
    blend = candidate.source
    return [blend.large, blend.small] if isinstance(blend, Blend) else [candidate]


def _refitted(
    candidates: Sequence[Candidate],
    history: History,
    before: Problem,
    problem: Problem,
    control: Control,
    recorder: Recorder,
) -> list[int]:
    individuals = {}
    by_kind = defaultdict(list)
    for position, candidate in enumerate(candidates):
        if can_refit(candidate):
            by_kind[type(candidate.source)].append(position)
        else:
            graph = reconstruct(history, candidate.individual)
            [tree] = recorder.builder.copy(graph.nodes, [graph.output])
            individuals[position] = recorder.regression([(1.0, tree)], 0.0)
    for kind, positions in by_kind.items():
        sources = [candidates[position].source for position in positions]
        refitted = _REFITTERS[kind](sources, before, problem, control, recorder)
        individuals |= zip(positions, refitted, strict=True)
    return [individuals[position] for position in range(len(candidates))]

"""The search for a law: restarts of a local search, which share an archive of the best formulas.

Each restart draws its own rows and its own library of terms, and may hold part of the law fixed.
"""

import math
from collections.abc import Sequence

import numpy as np

from gsgp_export.engine.small.fitting import timings
from gsgp_export.engine.small.fitting.failures import skipping_failures
from gsgp_export.engine.small.fitting.levenberg_marquardt import PRECISE, fitted
from gsgp_export.engine.small.fitting.linear_algebra import TINY
from gsgp_export.engine.small.fitting.sample import Sample, residuals_of
from gsgp_export.engine.small.form.algebra import (
    Form,
    Term,
    complexity,
    features_in,
    variable,
    with_free_weights,
)
from gsgp_export.engine.small.form.canonical import structure_of
from gsgp_export.engine.small.form.to_graph import Grammar
from gsgp_export.engine.small.laws.archive import Archive
from gsgp_export.engine.small.laws.decomposition import (
    Decomposition,
    power_decomposition,
    random_decomposition,
)
from gsgp_export.engine.small.laws.library import TermLibrary
from gsgp_export.engine.small.laws.local_search import LocalSearch
from gsgp_export.engine.small.laws.lookalikes import lookalikes
from gsgp_export.engine.small.laws.noise import (
    leaves_only_noise,
    relevant_features,
    reweighted,
    spans_many_decades,
    with_relative_errors,
)

# The most inputs for one restart. With more, the library would hold too few terms of each.
MAX_FEATURES = 8
# A restart sees few rows, for speed, but more once only noise separates the candidates.
_ROWS, _ROWS_IN_NOISE = 160, 600
# That is taken to be so once the best error is within this ratio of the approximation's.
_NEAR_NOISE = 1.3
# The rows for the kernel fits that detect plain powers, whose cost is cubic in them.
_KERNEL_ROWS = 200
# The work of each restart in turn, and the size of its library. The last one repeats.
_SCHEDULE = [(0.02, 800), (0.2, 4000), (0.3, 8000), (0.45, 8000)]
# The size of the library that the residuals are tested against.
_TEST_LIBRARY = 400
# The first restarts try the whole problem, then plain powers set aside, then the whole again.
# Later ones draw their strategy by the chances below, so that no one failure repeats.
_FIXED_RESTARTS = 3
_KEEP_PARTS_CHANCE, _POWERS_CHANCE = 0.4, 0.4
_INHERIT_CHANCE = 0.45
# Idle inputs dilute the library and fit by chance, so some restarts read only the best formula's.
_USED_INPUTS_CHANCE = 0.6
_ABSOLUTE_ERRORS_CHANCE = 0.6
# The last few approximations start the archive, if they are simple enough to be laws.
_HINTS, _HINT_COMPLEXITY = 2, 25
# The most inputs of an exact line, as the cost of simplifying it is cubic in them.
_LINE_FEATURES = 40
# Examples for a restart are ranked with a high penalty, as the parts of short formulas are likelier
# to be right. Inputs are read off the best formula at a low one, so that weak inputs count.
_EXAMPLE_PENALTY, _FEATURE_PENALTY = 0.3, 0.05
# How many of the examples lend their parts to the library, and may be decomposed.
_LIBRARY_EXAMPLES, _DECOMPOSED_EXAMPLES = 5, 3
# Losses of the best formula: below the first its inputs are kept, above the second those of the
# approximation are added, and above the third random ones fill the places left.
_TRUSTED_LOSS, _INCOMPLETE_LOSS, _POOR_LOSS = 0.5, 0.01, 0.3
# Once a formula is exact, a restart ends early only for one that is at most this much more complex.
_COMPLEXITY_SLACK = 0.9
# The complexity up to which the best formula is accepted at once, and the further complexity at
# which the search waits for all of its work. An exact fit needs less confirming than a noisy one.
_EXACT_WAIT, _NOISY_WAIT = (18, 30), (6, 18)
# How many formulas are handed on for validation.
_RESULTS = 5


class LawSearch:
    """Call `advance` until the work is spent or `is_settled`, then read `results`."""

    def __init__(
        self,
        sample: Sample,
        grammar: Grammar,
        max_nodes: int,
        hints: Sequence[Form],
        rng: np.random.Generator,
    ) -> None:
        """`hints` are approximate formulas, the best last, which show the inputs that matter."""
        self._sample, self._grammar, self._max_nodes, self._rng = sample, grammar, max_nodes, rng
        self._hinted = features_in(hints[-1])
        self._is_relative = spans_many_decades(sample)
        self._archive = Archive(
            with_relative_errors(sample) if self._is_relative else sample, grammar
        )
        self._archive.admit(hint for hint in hints[-_HINTS:] if complexity(hint) < _HINT_COMPLEXITY)
        # A line is the commonest law in more inputs than a restart reads.
        if MAX_FEATURES < len(sample.varying) <= min(_LINE_FEATURES, sample.n_groups / 2):
            line = (*(Term(1.0, (variable(k),)) for k in sample.varying.tolist()), Term(1.0))
            if fitted(line, sample, *PRECISE).loss <= sample.exact_loss:
                self._archive.admit([line])
        self._restarts = 0
        # The structure of the best formula, and the work done when it was found.
        self._best_structure: object = None
        self._found_at = 0.0
        # The structures whose lookalikes have been tried.
        self._compared: set[object] = set()
        self.at_noise_floor = False

    @property
    def is_exact(self) -> bool:
        return self._archive.is_exact

    @property
    def error(self) -> float:
        """The best formula's error under the user's own weights, as a share of the spread."""
        return min(1.0, float(np.linalg.norm(residuals_of(self._archive.best.form, self._sample))))

    def is_settled(self, work: float) -> bool:
        """Whether no better formula has turned up for a long enough share of the `work`.

        A long formula is likelier to have a shorter equivalent, so the wait grows with complexity.
        """
        size = complexity(with_free_weights(self._archive.best.form))
        accepted, span = _EXACT_WAIT if self.is_exact else _NOISY_WAIT
        share = max(0, size - accepted) / span
        return self._sample.counter.spent - self._found_at >= work * share**2

    def advance(self, limit: float, rival_error: float) -> None:
        """Run one more restart, at most until the work reaches `limit`.

        `rival_error` is that of the best approximation, which is a guess at the noise.
        """
        is_level = 1 / _NEAR_NOISE < self.error / (rival_error + TINY) < _NEAR_NOISE
        is_near_noise = (
            not self.is_exact and self._restarts > 1 and (self.at_noise_floor or is_level)
        )
        work, size = _SCHEDULE[min(self._restarts, len(_SCHEDULE) - 1)]
        # Charged first, so that restarts that fail use up the work too.
        self._sample.counter.charge(timings.RESTART)
        with skipping_failures():
            self._restart(min(limit, self._sample.counter.spent + work), size, is_near_noise)
        self._restarts += 1
        # A table that earns only the first, short restart does not pay for this.
        if self._restarts > 1 and not self.is_exact:
            with skipping_failures():
                self._try_lookalikes()
        if structure_of(self._archive.best.form) != self._best_structure:
            with skipping_failures():
                self._assess_best()

    def _restart(self, limit: float, size: int, is_near_noise: bool) -> None:
        archive, rng = self._archive, self._rng
        examples = [fit.form for fit in archive.ranked(_EXAMPLE_PENALTY) if fit.form]
        decomposition = self._decomposition(examples)
        rows = self._weighted_sample().drawn(_ROWS_IN_NOISE if is_near_noise else _ROWS, rng)
        rows = decomposition.sample(rows)
        library = TermLibrary(
            rows, decomposition.features, self._grammar, size, examples[:_LIBRARY_EXAMPLES], rng
        )
        search = LocalSearch(rows, library, self._grammar, self._max_nodes, rng, is_near_noise)
        inherits = (
            not decomposition.addend and self._is_randomised and rng.random() < _INHERIT_CHANCE
        )
        to_beat = math.inf
        if archive.is_exact:
            fixed_part = complexity(decomposition.combined(()))
            to_beat = complexity(archive.best.form) - fixed_part + _COMPLEXITY_SLACK
        search.run(limit, list(map(decomposition.remainder, examples)) if inherits else [], to_beat)
        archive.admit(
            decomposition.combined(fit.form) for fit in search.best_forms(archive.penalty)
        )

    def results(self) -> list[Form]:
        """The best formulas, fitted with the user's weights unless the noise says otherwise."""
        archive = self._archive
        simplest = archive.best.form
        if archive.is_exact or self.at_noise_floor:
            with skipping_failures():
                simplest = archive.simplest()
        if archive.is_exact:
            return [simplest]
        sample = archive.sample if self.at_noise_floor else self._sample
        forms = [
            fitted(fit.form, sample, *PRECISE).form
            for fit in archive.ranked(archive.penalty)[:_RESULTS]
        ]
        return [simplest, *forms[1:]] if self.at_noise_floor else forms

    @property
    def _is_randomised(self) -> bool:
        return self._restarts >= _FIXED_RESTARTS

    def _try_lookalikes(self) -> None:
        archive = self._archive
        if (structure := structure_of(archive.best.form)) not in self._compared:
            self._compared.add(structure)
            archive.admit(lookalikes(archive.best.form, archive.sample, archive.penalty))

    def _assess_best(self) -> None:
        """Estimate the noise from a new best formula, and test whether only noise is left."""
        if not self.is_exact:
            sample = self._archive.sample
            if not self._is_relative:
                sample = reweighted(self._sample, self._archive.best.form)
            if sample is not self._archive.sample:
                self._archive = self._archive.reweighted(sample)
            library = TermLibrary(
                sample, self._features(), self._grammar, _TEST_LIBRARY, [], self._rng
            )
            self.at_noise_floor = leaves_only_noise(self._archive.best.form, sample, library)
        self._best_structure, self._found_at = (
            structure_of(self._archive.best.form),
            self._sample.counter.spent,
        )

    def _decomposition(self, examples: list[Form]) -> Decomposition:
        """What the next restart holds fixed: parts of a good formula, plain powers, or nothing."""
        features, draw = self._features(), self._rng.random()
        if self._restarts > 1 and self._rng.random() < _USED_INPUTS_CHANCE:
            used = features_in(self._archive.best.form)
            features = used if 0 < len(used) <= MAX_FEATURES else features
        if self._is_randomised and draw < _KEEP_PARTS_CHANCE and examples:
            decomposition = random_decomposition(
                examples[self._rng.integers(min(_DECOMPOSED_EXAMPLES, len(examples)))], self._rng
            )
            if (
                decomposition
                and len(decomposition.features) <= MAX_FEATURES
                and decomposition.suits(self._sample)
            ):
                return decomposition
        drew_powers = self._is_randomised and draw < _KEEP_PARTS_CHANCE + _POWERS_CHANCE
        if len(features) > 1 and (self._restarts == 1 or drew_powers):
            decomposition = power_decomposition(
                self._sample.drawn(_KERNEL_ROWS, self._rng), features
            )
            if decomposition.suits(self._sample):
                return decomposition
        return Decomposition(features)

    def _features(self) -> list[int]:
        """Every input if they are few, else those that have proved useful."""
        sample, useful = self._archive.sample, self._archive.ranked(_FEATURE_PENALTY)[0]
        if len(sample.varying) <= MAX_FEATURES:
            return sample.varying.tolist()
        features = features_in(useful.form) if useful.loss < _TRUSTED_LOSS else []
        features += relevant_features(sample, residuals_of(useful.form, sample))
        if useful.loss > _INCOMPLETE_LOSS:
            features += self._hinted
        if useful.loss > _POOR_LOSS or not features:
            features += self._rng.permutation(sample.varying).tolist()
        return sorted(list(dict.fromkeys(features))[:MAX_FEATURES])

    def _weighted_sample(self) -> Sample:
        """The rows, at times weighted for relative error so that small targets count too."""
        if (
            self._restarts < 2
            or self.at_noise_floor
            or self._rng.random() < _ABSOLUTE_ERRORS_CHANCE
        ):
            return self._archive.sample
        return with_relative_errors(self._sample)

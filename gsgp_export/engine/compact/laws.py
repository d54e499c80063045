"""The search for a law: short lineages, each on fresh rows and trees, that share a hall of fame."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gsgp_export.engine.compact.form import Form, Term, complexity, features_in, thawed, values_of
from gsgp_export.engine.compact.frames import Frame, power_frame, split_frame, telling_features
from gsgp_export.engine.compact.library import Library
from gsgp_export.engine.compact.lineage import Lineage
from gsgp_export.engine.compact.pruning import fitted, pruned, score
from gsgp_export.engine.compact.sample import Sample
from gsgp_export.engine.compact.snapping import description_length, shortest, snapped
from gsgp_export.engine.compact.tangent import Tangent
from gsgp_export.engine.compact.tidy import outline
from gsgp_export.engine.compact.trees import Grammar
from gsgp_export.engine.compact.tuning import Fit

_ROWS = 160
_ROWS_IN_NOISE = 400
_FEATURES = 8
_HALL = 8
_CLOSE = 4
# The work of each lineage in turn, and the size of its library. The last one repeats.
_SCHEDULE = [(0.02, 800), (0.2, 4000), (0.3, 8000), (0.45, 8000)]


class LawSearch:
    def __init__(
        self,
        sample: Sample,
        grammar: Grammar,
        max_nodes: int,
        hints: Sequence[Form],
        rng: np.random.Generator,
    ) -> None:
        """`hints` are approximate formulas, the best last, which show the inputs that matter."""
        self._plain = self._sample = sample
        self._grammar, self._max_nodes, self._rng = grammar, max_nodes, rng
        self._hinted = features_in(hints[-1])
        self._lineages = 0
        # What a unit of complexity must remove from the loss to stand out from the noise.
        self._price = max(4 / sample.units, 0.004)
        # The best formula and the simpler ones that come nearest; and the best few of any size.
        self._hall: list[Fit] = []
        self._close: list[Fit] = []
        self._admit(hint for hint in hints[-2:] if complexity(hint) < 25)
        # When the best formula was found, and whether its residuals look like noise.
        self._found_at, self.at_noise_floor = 0.0, False

    @property
    def is_exact(self) -> bool:
        return bool(self._hall) and self._hall[0].loss <= self._sample.exact_loss

    @property
    def error(self) -> float:
        """The best formula's error under the user's own weights, as a share of the spread."""
        if not self._hall:
            return 1.0
        sample = self._plain
        errors = (sample.target - values_of(self._hall[0].form, sample.inputs)) * sample.emphasis
        return float(np.linalg.norm(errors))

    def is_settled(self, budget: float) -> bool:
        """Exact or down to the noise, and no simpler formula has turned up for a while.

        The longer the formula, the likelier it is a detour, and the longer the wait.
        """
        if not (self.is_exact or self.at_noise_floor):
            return False
        size = complexity(thawed(self._hall[0].form))
        patience = budget * (max(0, size - 18) / 30 if self.is_exact else size / 35) ** 2
        return self._sample.meter.spent - self._found_at >= patience

    def advance(self, mark: float) -> None:
        """Run one more lineage, at most until the meter reaches `mark`."""
        work, size = _SCHEDULE[min(self._lineages, len(_SCHEDULE) - 1)]
        rng, meter = self._rng, self._sample.meter
        mark = min(mark, meter.spent + work)
        rows = self._emphasised().drawn(_ROWS_IN_NOISE if self.at_noise_floor else _ROWS, rng)
        examples = [fit.form for fit in sorted(self._hall, key=lambda fit: score(fit, rows, 0.3))]
        frame = self._frame(examples)
        rows = frame.sample(rows)
        library = Library(rows, frame.features, self._grammar, size, examples[:5], rng)
        lineage = Lineage(rows, library, self._grammar, self._max_nodes, rng)
        inherits = not frame.addend and self._lineages > 2 and rng.random() < 0.45
        to_beat = math.inf
        if self.is_exact:
            to_beat = complexity(self._hall[0].form) - complexity(frame.around(())) + 0.9
        lineage.run(mark, list(map(frame.within, examples)) if inherits else [], to_beat)
        self._lineages += 1
        before = outline(self._hall[0].form) if self._hall else None
        self._admit(frame.around(fit.form) for fit in lineage.champions(self._price))
        if self._hall and outline(self._hall[0].form) != before:
            self._found_at = meter.spent
            if self.is_exact:
                self._hall[0] = shortest(self._hall[0], self._sample, self._grammar, 0.1)
            else:
                self._fit_noise()
                self.at_noise_floor = self._is_noise(self._hall[0])

    def results(self) -> list[Form]:
        """The best formulas, tuned under the user's own weights unless the noise says otherwise."""
        if self.is_exact:
            return [snapped(self._hall[0], self._sample).form]
        sample = self._sample if self.at_noise_floor else self._plain
        forms = [fitted(fit.form, sample, 20, 1e-5).form for fit in self._hall[:5]]
        return [self._plainest(), *forms[1:]] if self.at_noise_floor else forms

    def _plainest(self) -> Form:
        """Of the formulas that the noise cannot tell apart, the one with the simplest constants."""
        sample, price = self._sample, self._price
        limit = score(self._hall[0], sample, price) + 8 * price
        fits = [
            fitted(fit.form, sample, 20, 1e-5)
            for fit in self._close
            if score(fit, sample, price) <= limit
        ]
        fits = [snapped(shortest(fit, sample, self._grammar, price), sample) for fit in fits]
        return min(
            fits, key=lambda fit: math.log(fit.loss) + price * description_length(fit.form)
        ).form

    def _admit(self, forms: Iterable[Form]) -> None:
        sample = self._sample
        for form in forms:
            fit = fitted(form, sample, 10, 1e-3)
            if not self._hall or score(fit, sample, 0) < score(self._hall[0], sample, self._price):
                fit = pruned(fit, sample, self._price)
            if math.isfinite(fit.loss) and self._grammar.allows(fit.form):
                self._hall.append(fit)
                self._hall.sort(key=lambda fit: score(fit, sample, self._price))
        ranked = sorted(
            [*self._close, *self._hall], key=lambda fit: score(fit, sample, self._price)
        )
        classes = {f"{fit.loss:.4e}": fit for fit in reversed(ranked)}
        self._close = sorted(classes.values(), key=ranked.index)[:_CLOSE]
        # Keep those that no simpler formula matches.
        front: list[Fit] = []
        for fit in self._hall:
            if not front or complexity(fit.form) < complexity(front[-1].form) - 0.1:
                front.append(fit)
        self._hall = front[:_HALL]

    def _frame(self, examples: list[Form]) -> Frame:
        features, draw = self._features(), self._rng.random()
        if self._lineages > 2 and draw < 0.4 and examples:
            frame = split_frame(examples[self._rng.integers(min(3, len(examples)))], self._rng)
            if frame and len(frame.features) <= _FEATURES and frame.suits(self._plain):
                return frame
        if len(features) > 1 and (self._lineages == 1 or (self._lineages > 2 and draw < 0.8)):
            return power_frame(self._plain.drawn(_ROWS + 40, self._rng), features)
        return Frame(features)

    def _features(self) -> list[int]:
        """Every input if they are few, else those that have proved useful."""
        varying = self._sample.varying.tolist()
        if len(varying) <= _FEATURES:
            return varying
        sample = self._sample
        useful = min(self._hall, key=lambda fit: score(fit, sample, 0.05), default=Fit((), 1.0))
        features = features_in(useful.form) if useful.loss < 0.5 else []
        residuals = (sample.target - values_of(useful.form, sample.inputs)) * sample.emphasis
        features += telling_features(sample, residuals)
        if useful.loss > 0.01:
            features += self._hinted
        if useful.loss > 0.3 or not features:
            features += self._rng.permutation(varying).tolist()
        return sorted(list(dict.fromkeys(features))[:_FEATURES])

    def _emphasised(self) -> Sample:
        """Some lineages count relative errors, so that small targets are heard too."""
        if self._lineages < 2 or self.at_noise_floor or self._rng.random() < 0.6:
            return self._sample
        sizes = np.abs(self._plain.target)
        return self._plain.emphasised(
            self._plain.emphasis / (sizes + (np.median(sizes) or sizes.max()))
        )

    def _fit_noise(self) -> None:
        """Weigh the rows by how the best formula's errors grow with its outputs, if they do."""
        plain = self._plain
        outputs = values_of(self._hall[0].form, plain.inputs)
        squares = ((plain.target - outputs) * plain.emphasis) ** 2
        sizes = (outputs / (np.median(np.abs(outputs)) or 1.0)) ** 2
        variances = 1 + np.array([0, 0.03, 0.3, 3, 30])[:, None] * sizes
        misfits = np.log((squares / variances).mean(axis=1)) + np.log(variances).mean(axis=1)
        misfits[0] -= 20 / plain.units
        if (choice := int(np.argmin(misfits))) or self._sample is not plain:
            self._sample = (
                plain.emphasised(plain.emphasis / np.sqrt(variances[choice])) if choice else plain
            )
            forms, self._hall, self._close = (
                [fit.form for fit in (*self._hall, *self._close)],
                [],
                [],
            )
            self._admit(dict.fromkeys(forms))

    def _is_noise(self, fit: Fit) -> bool:
        """Whether no tree of a fresh library, at any place, explains more than chance would."""
        sample = self._sample.drawn(1000, self._rng)
        features = self._features()
        library = Library(sample, features, self._grammar, 400, [], self._rng)
        tangent = Tangent(fit.form or (Term(0.0),), sample)
        responses = np.array([site.response for site in tangent.sites[-8:]])
        gains, _ = tangent.gains(responses, library.everything.columns)
        return bool(gains.max() * sample.units < 2 * math.log(gains.size) + 10)

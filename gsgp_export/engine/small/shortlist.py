"""The few forms, of all that the small search validates, that it finishes and offers."""

import numpy as np

from gsgp_export.engine.front import LEAST_GAIN, improving
from gsgp_export.engine.small.fitting.linear_algebra import TINY
from gsgp_export.engine.small.fitting.validation import ValidatedForm
from gsgp_export.engine.small.form.algebra import features_in

# As many as a table of sizes and errors can show at a glance.
_MOST_FORMS = 14
# A law ends the list if its loss is within this factor of the best so far.
_LAW_TOLERANCE = 1.1


def undominated(forms: list[ValidatedForm]) -> list[ValidatedForm]:
    """Each form that beats all smaller ones, up to a law: anything larger only fits its noise."""
    ranked, least = sorted(forms, key=_rank), np.inf
    for position, form in enumerate(ranked):
        least = min(least, form.validation_loss)
        if form.is_law and form.validation_loss < _LAW_TOLERANCE * least:
            del ranked[position + 1 :]
            break
    return improving(ranked, lambda form: form.validation_loss, lambda form: form.is_law)


def shortlist(forms: list[ValidatedForm]) -> list[ValidatedForm]:
    """The undominated forms, thinned.

    Laws always stay, and so does the likely default: the smallest form that is nearly the best.
    """
    kept = undominated(forms)
    losses = [form.validation_loss for form in kept]
    limit = min(losses) * (1 + LEAST_GAIN) ** 2
    needed = {k for k, form in enumerate(kept) if form.is_law}
    needed.add(next(k for k, loss in enumerate(losses) if loss <= limit))
    return [kept[k] for k in thinned([form.size for form in kept], losses, needed)]


def thinned(sizes: list[int], losses: list[float], needed: set[int]) -> list[int]:
    """The positions of the points of a front that shape its curve of log loss against log size."""
    kept = np.arange(len(sizes))
    x, y = np.log(sizes), np.log(np.array(losses) + TINY)
    while len(kept) > _MOST_FORMS:
        # The area that the curve would gain without each inner point.
        areas = np.diff(x[kept])[1:] * -np.diff(y[kept])[:-1]
        areas[np.isin(kept[1:-1], list(needed))] = np.inf
        kept = np.delete(kept, 1 + np.argmin(areas))
    return kept.tolist()


def _rank(form: ValidatedForm) -> tuple[int, bool, bool, float]:
    """A bare input has the size of the constant, and comes after it."""
    return form.size, bool(features_in(form.form)), not form.is_law, form.validation_loss

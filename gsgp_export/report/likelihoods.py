"""The report's scores beside the baselines', and the calibration of probabilities."""

import numpy as np

from gsgp_export.display.front import scoring_name
from gsgp_export.model import Model
from gsgp_export.report import charts
from gsgp_export.report.markup import Html, figure, join, note, number, table, tag
from gsgp_export.runtime.measures import (
    baseline_names,
    headline_scores,
    scores_for,
)
from gsgp_export.schema.dataset import Dataset
from gsgp_export.support.arrays import Floats
from gsgp_export.support.messages import quote
from gsgp_export.support.scores import Scores

# Calibration is shown for each tenth of the rows by probability, if a tenth has this many rows.
_BANDS, _BAND_ROWS = 10, 20


def comparison_table(model: Model, data: Dataset, predicted: Floats) -> Html:
    """The formula and its baselines, on the rows held out in training and on these."""
    schema, titles = model.schema, headline_scores(model.schema)
    names = ("formula", *baseline_names(schema))
    sources: dict[str, list[Scores | None]] = {
        f"{scoring_name(model.record)}, in training": [
            f.held_out for f in (model.formula, *model.record.baselines)
        ],
        "This data": [
            scores_for(schema, data.y, values)
            for values in (predicted, *(each.compute(data.X) for each in model.baselines))
        ],
    }
    rows = (
        [f"{source}: {name}", f"{scores.rows:,}", *(number(getattr(scores, k)) for k in titles)]
        for source, found in sources.items()
        for name, scores in zip(names, found, strict=False)
        if scores
    )
    return table(("", "Rows", *titles.values()), rows)


def calibration(label: str, actual: Floats, predicted: Floats) -> Html:
    """How often the label occurs, in bands of rows with like probabilities."""
    count = min(_BANDS, max(1, len(actual) // _BAND_ROWS))
    # Equal probabilities share a band, so that the order of the rows has no effect.
    cuts = np.quantile(predicted, np.arange(1, count) / count)
    bands = np.unique(np.searchsorted(cuts, predicted), return_inverse=True)[1]
    sizes = np.bincount(bands)
    expected, observed = (np.bincount(bands, values) / sizes for values in (predicted, actual))
    reach = 2 * np.sqrt(expected * (1 - expected) / sizes)
    rows = (
        (f"{mean:.1%}", f"{size:,}", f"{share:.1%}")
        for mean, size, share in zip(expected, sizes, observed, strict=True)
    )
    return join(
        [
            tag(
                "div",
                figure("Calibration", charts.calibration(expected, observed, reach)),
                table(("Mean probability", "Rows", f"Share that is {quote(label)}"), rows),
                class_="pair",
            ),
            note(
                "Where probabilities can be taken at their word, the points lie on the diagonal. "
                "The bars show how far chance alone moves them: two standard errors."
            ),
        ]
    )

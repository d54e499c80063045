"""Compares the six equivalence-class methods with gsgp on error and size."""

import numpy as np
from scipy.stats import ranksums

from benchmarks.common import print_table
from benchmarks.studies import PAPER_DATA, study

UNFILTERED = ("gpplus", "gpmul", "ls")
NAMES = ("gsgp", *(prefix + name for name in UNFILTERED for prefix in ("", "f")))


def main():
    results = study("classes_study", __doc__, {name: (name, {}) for name in NAMES}, splits=30)

    def p_value(data, name, other):
        errors = results[data, name]["test"], results[data, other]["test"]
        return ranksums(*errors).pvalue

    def median(data, name, measure):
        return np.median(results[data, name][measure])

    def marked(data, name):
        mark = "*" if p_value(data, name, "gsgp") < 0.05 else ""
        return f"{median(data, name, 'test'):.4g}{mark}"

    def filter_effect(data, name):
        change = median(data, "f" + name, "test") / median(data, name, "test") - 1
        return f"{change:+.0%} ({p_value(data, 'f' + name, name):.3f})"

    tables = [
        ("Median test RMSE; a star marks a rank-sum p below 0.05 against gsgp", NAMES, marked),
        ("Median training RMSE", NAMES, lambda *cell: f"{median(*cell, 'train'):.4g}"),
        ("Median size in nodes", NAMES, lambda *cell: round(median(*cell, "size"))),
        ("The filter's effect on median test RMSE (rank-sum p)", UNFILTERED, filter_effect),
    ]
    for title, names, cell in tables:
        print(f"{title}.\n")
        print_table(["Data", *names], [[d, *(cell(d, name) for name in names)] for d in PAPER_DATA])


if __name__ == "__main__":
    main()

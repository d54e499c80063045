"""Reruns the study of Pietropoli et al. (2022): GSGP alone and with Adam, on seven data sets."""

import numpy as np
from scipy.stats import ranksums

from benchmarks.common import RESULTS, print_table
from benchmarks.studies import PAPER_DATA, study

HYBRIDS = [(method, rate) for method in ("hyb", "heh") for rate in (0.1, 0.01)]
COLUMNS = ["gsgp", *(f"{method} {rate}" for method, rate in HYBRIDS)]
SCOPES = ("all", "newest")
SETTINGS = {"gsgp": ("gsgp", {})} | {
    f"{method} {rate} {scope}": (method, {"learning_rate": rate, "adam_scope": scope})
    for scope in SCOPES
    for method, rate in HYBRIDS
}
# The paper's Table 3, in the order of COLUMNS.
PUBLISHED = {
    "test": {
        "bioav": (40.15, 40.48, 39.61, 40.85, 41.23),
        "ld50": (2214.78, 2203.25, 2229.87, 2221.72, 2215.09),
        "ppb": (328.1, 401.43, 263.81, 213.86, 235.53),
        "yac": (11.92, 11.83, 12.52, 12.38, 12.48),
        "slump": (5.08, 3.63, 3.32, 5.77, 4.76),
        "conc": (9.65, 8.88, 8.69, 10.47, 10.07),
        "air": (27.94, 31.71, 21.97, 30.15, 30.53),
    },
    "train": {
        "bioav": (38.08, 37.74, 36.80, 39.61, 40.60),
        "ld50": (2118.00, 2086.56, 2128.22, 2144.27, 2161.00),
        "ppb": (30.15, 27.00, 24.32, 34.79, 33.26),
        "yac": (11.83, 11.92, 12.48, 12.28, 12.31),
        "slump": (4.56, 3.47, 2.92, 5.19, 4.41),
        "conc": (9.62, 8.86, 8.50, 10.59, 10.05),
        "air": (27.76, 31.54, 21.98, 30.37, 30.46),
    },
}


def finals(results, data, scope, measure):
    """For each of COLUMNS, the measure in every split."""
    labels = ["gsgp", *(f"{column} {scope}" for column in COLUMNS[1:])]
    return np.array([results[data, label][measure] for label in labels])


def curves(results, data, scope, rows):
    return finals(results, data, scope, f"{rows} curve")


def print_medians(results, scope, rows):
    print(f"Median {rows} RMSE, scope `{scope}`: ours / Table 3 (difference).\n")
    table = []
    for data, published in PUBLISHED[rows].items():
        ours = np.median(finals(results, data, scope, rows), axis=1)
        cells = [
            f"{a:.4g} / {b:.4g} ({a / b - 1:+.0%})" for a, b in zip(ours, published, strict=True)
        ]
        table.append([data, *cells])
    print_table(["Data", *COLUMNS], table)


def print_p_values(results, scope):
    print(f"Rank-sum p-values that the error is below gsgp's, scope `{scope}`: train / test.\n")

    def p_values(data, rows):
        plain, *hybrids = finals(results, data, scope, rows)
        return [ranksums(errors, plain, alternative="less").pvalue for errors in hybrids]

    table = []
    for data in PAPER_DATA:
        pairs = zip(p_values(data, "train"), p_values(data, "test"), strict=True)
        table.append([data, *(f"{train:.3f} / {test:.3f}" for train, test in pairs)])
    print_table(["Data", *COLUMNS[1:]], table)


def print_ranks(results):
    print("Mean rank of the median test RMSE over the data sets; 1 is best.\n")
    medians = {"Table 3": list(PUBLISHED["test"].values())} | {
        f"Scope `{scope}`": [np.median(finals(results, d, scope, "test"), 1) for d in PAPER_DATA]
        for scope in SCOPES
    }
    ranks = {name: np.argsort(np.argsort(table)).mean(0) + 1 for name, table in medians.items()}
    print_table(["", *COLUMNS], [[name, *map("{:.1f}".format, r)] for name, r in ranks.items()])


def letter_values(axes, samples):
    """Nested boxes that hold the middle half, three quarters, seven eighths ... of each sample."""
    for position, sample in enumerate(samples):
        depths = range(2, max(3, int(np.log2(len(sample))) - 1))
        for depth in depths:
            low, high = np.quantile(sample, [0.5**depth, 1 - 0.5**depth])
            style = {"color": f"C{position}", "alpha": 0.45, "bottom": low}
            axes.bar(position, high - low, 3.2 * 0.5**depth, **style)
        outside = sample[(sample < low) | (sample > high)]
        axes.plot([position] * len(outside), outside, ".", color=f"C{position}", markersize=2)
        axes.hlines(np.median(sample), position - 0.4, position + 0.4, color="black")
    axes.set_xticks(range(len(COLUMNS)), COLUMNS, rotation=60)
    axes.use_sticky_edges = False


def convergence(axes, errors):
    medians = np.median(errors, axis=1)
    axes.plot(medians.T, label=COLUMNS)
    axes.set_xlabel("step")


def draw(name, results, panels, draw_panel, samples):
    """A column of panels for each data set, and a row for each (scope, rows) pair."""
    from matplotlib.figure import Figure

    figure = Figure((2.3 * len(PAPER_DATA), 2.5 * len(panels)), layout="constrained")
    for line, (scope, rows) in zip(
        figure.subplots(len(panels), len(PAPER_DATA)), panels, strict=True
    ):
        line[0].set_ylabel(f"{rows} RMSE, scope {scope}")
        for axes, data in zip(line, PAPER_DATA, strict=True):
            draw_panel(axes, samples(results, data, scope, rows))
            axes.set_title(data)
            if axes.dataLim.ymax > 10 * axes.dataLim.ymin:
                axes.set_yscale("log")
    if draw_panel is convergence:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(RESULTS / name, dpi=75)
    print(f"Drew benchmarks/results/{name}")


def main():
    results = study("adam_study", __doc__, SETTINGS, splits=100)
    for scope in SCOPES:
        print_medians(results, scope, "test")
        print_medians(results, scope, "train")
        print_p_values(results, scope)
    print_ranks(results)
    tested = [(scope, "test") for scope in SCOPES]
    trained = [(scope, "train") for scope in SCOPES]
    draw("papers-letter-values.png", results, tested, letter_values, finals)
    draw("papers-convergence.png", results, trained + tested, convergence, curves)


if __name__ == "__main__":
    main()

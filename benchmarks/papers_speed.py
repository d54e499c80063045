"""Times the published methods on air beside slim_gsgp and gplearn, and measures gsgp's memory."""

import argparse
import json
import subprocess
import sys
import time
import tracemalloc
from statistics import median

import numpy as np
from gplearn.genetic import SymbolicRegressor
from threadpoolctl import threadpool_limits

from benchmarks.common import ROOT, load_data, print_table, split
from gsgp_export import GSGPRegressor

GEOMETRIC = {
    "gsgp": {"method": "gsgp"},
    "gsgp, crossover tree": {"method": "gsgp", "crossover": "tree"},
    "hyb": {"method": "hyb"},
    "heh": {"method": "heh"},
    "hyb, scope newest": {"method": "hyb", "adam_scope": "newest"},
    "heh, scope newest": {"method": "heh", "adam_scope": "newest"},
}
SUBTREE = ("gpplus", "gpmul", "ls", "fgpplus", "fgpmul", "fls")
# (population, generations): the tree methods' defaults, and gsgp's.
SHAPES = ((200, 50), (50, 200))


def fit_times(estimator, settings, splits):
    data, times = load_data("air"), []
    for seed in range(splits):
        X, y, _, _ = split(*data, seed)
        start = time.process_time()
        estimator(**settings, random_state=seed).fit(X, y)
        times.append(time.process_time() - start)
    return times


def compare(peers, ours, splits):
    peers = {label: median(times) for label, times in peers.items()}
    rows = [[label, seconds, ""] for label, seconds in peers.items()]
    for label, settings in ours.items():
        seconds = median(fit_times(GSGPRegressor, settings, splits))
        rows.append([label, seconds, f"{min(peers.values()) / seconds:.1f}"])
    print_table(["Method", "CPU seconds", "Times as fast as the fastest peer"], rows)


def slim_times(python, splits):
    command = [python, "-m", "benchmarks.slim_peer", str(splits)]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{python} could not run slim_gsgp. Name one that can with --slim-python.")
    return json.loads(done.stdout.splitlines()[-1])


def gplearn_times(population, generations, splits):
    shape = {"population_size": population, "generations": generations, "low_memory": True}
    # Which of the two is faster depends on the shape.
    variants = {"gplearn, its defaults": {}, "gplearn, tournament of 4": {"tournament_size": 4}}
    return {
        label: fit_times(SymbolicRegressor, shape | settings, splits)
        for label, settings in variants.items()
    }


def peak_megabytes(rows, generations):
    X = np.random.default_rng(0).uniform(1, 2, (rows, 5))
    tracemalloc.start()
    GSGPRegressor(method="gsgp", generations=generations, random_state=0).fit(X, X.prod(axis=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slim-python", default=sys.executable, help="a Python with slim_gsgp")
    parser.add_argument("--splits", type=int, default=3)
    args = parser.parse_args()
    # Imports are not timed.
    fit_times(GSGPRegressor, {"method": "gsgp", "generations": 2}, 1)
    with threadpool_limits(1):
        compare(slim_times(args.slim_python, args.splits), GEOMETRIC, args.splits)
        for population, generations in SHAPES:
            print(f"Population {population}, {generations} generations.\n")
            shape = {"population": population, "generations": generations}
            ours = {name: {"method": name, **shape} for name in SUBTREE}
            compare(gplearn_times(**shape, splits=args.splits), ours, args.splits)
        print_table(
            ["Peak MB of a gsgp fit", "200 generations", "2,000 generations"],
            [
                [f"{rows:,} rows", peak_megabytes(rows, 200), peak_megabytes(rows, 2000)]
                for rows in (1000, 10_000)
            ],
        )


if __name__ == "__main__":
    main()

"""Recovery of textbook laws with default settings, against Operon and gplearn in the same time."""

import argparse
import time

import numpy as np
import sympy
from scipy.optimize import least_squares

from benchmarks.common import print_table
from benchmarks.law_peers import candidates
from benchmarks.runs import run_all
from benchmarks.textbook import FRESH, TUNING, count_nodes
from gsgp_export import GSGPRegressor

LAWS = {law.name: law for law in (*TUNING, *FRESH)}
PEERS = ("Operon", "gplearn")
ROWS = 1000


def relative_error(expression, law, X, y):
    if expression.has(sympy.zoo, sympy.nan):
        return np.inf
    with np.errstate(all="ignore"):
        outputs = sympy.lambdify(law.symbols, expression)(*X.T)
        return np.nan_to_num(np.linalg.norm(outputs - y) / np.linalg.norm(y), nan=np.inf)


def is_recovered(expression, law, wide):
    is_small = count_nodes(expression) <= 2 * count_nodes(law.expression)
    return bool(is_small and relative_error(expression, law, *wide) < 1e-6)


def has_right_form(expression, law, clean, wide):
    """Whether it is recovered once its decimal constants are fitted to the noise-free rows."""
    if count_nodes(expression) > 5 * count_nodes(law.expression):
        return False
    if is_recovered(expression, law, wide):
        return True
    constants = sorted(expression.atoms(sympy.Float))
    if not constants or not relative_error(expression, law, *clean) < 0.05:
        return False
    (X, y), start = clean, np.array(constants, dtype=float)
    unknowns = sympy.symbols(f"_c:{len(constants)}")
    template = expression.xreplace(dict(zip(constants, unknowns, strict=True)))
    function = sympy.lambdify([*unknowns, *law.symbols], template)

    def errors(factors):
        with np.errstate(all="ignore"):
            return np.nan_to_num((function(*start * factors, *X.T) - y) / y.std(), nan=1e3)

    tight = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)
    fitted = start * least_squares(errors, np.ones(len(start)), max_nfev=60, **tight).x
    # Whole numbers let sympy drop what has become 0 or 1.
    whole = [round(value) if abs(value - round(value)) < 1e-8 else value for value in fitted]
    return any(
        is_recovered(
            template.xreplace(dict(zip(unknowns, map(sympy.S, values), strict=True))), law, wide
        )
        for values in (fitted, whole)
    )


def our_formula(law, X, y, seed):
    """The default formula in the law's symbols, and the CPU and wall seconds of the fit."""
    start = time.process_time(), time.perf_counter()
    model = GSGPRegressor(random_state=seed).fit(X, y).model_
    seconds = time.process_time() - start[0], time.perf_counter() - start[1]
    if model.n_nodes > 500:
        return sympy.nan, *seconds
    return model.sympy().xreplace(dict(zip(model.symbols, law.symbols, strict=True))), *seconds


def measure(name, seed, with_peers):
    law, rng = LAWS[name], np.random.default_rng(seed)
    (X, y), wide = law.table(ROWS, rng), law.table(ROWS, rng, widen=True)
    formula, seconds, wall = our_formula(law, X, y, seed)
    noise = 0.01 * np.sqrt(np.mean(y * y)) * rng.normal(size=len(y))
    noisy_formula, noisy_seconds, _ = our_formula(law, X, y + noise, seed)
    result = {
        "exact": is_recovered(formula, law, wide),
        "nodes": "" if formula is sympy.nan else count_nodes(formula),
        "seconds": seconds,
        "noisy": has_right_form(noisy_formula, law, (X, y), wide),
        "noisy seconds": noisy_seconds,
        "formulas": [str(formula), str(noisy_formula)],
    }
    for peer in PEERS if with_peers else ():
        found = candidates(peer, X, y, law.symbols, wall, seed)
        result[peer] = any(has_right_form(formula, law, (X, y), wide) for formula in found)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--resume", action="store_true", help="keep the results saved so far")
    options = parser.parse_args()
    settings = options.seed, not options.no_peers
    saved = run_all("laws", measure, [(n, *settings) for n in LAWS], options.resume, options.jobs)
    groups = {"Used in tuning": TUNING, "Written after tuning": FRESH}
    peers = () if options.no_peers else PEERS
    summary = []
    for title, laws in groups.items():
        results = [saved[law.name, *settings] for law in laws]
        counts = [sum(result[key] for result in results) for key in ("exact", *peers, "noisy")]
        times = [result[key] for result in results for key in ("seconds", "noisy seconds")]
        shares = [f"{count} ({count / len(laws):.0%})" for count in counts]
        summary.append([title, len(laws), *shares, float(np.median(times)), max(times)])
    noisy = "Right form, 1% noise"
    print_table(["Laws", "Count", "Recovered", *peers, noisy, "Median s", "Longest s"], summary)
    for title, laws in groups.items():
        keys = ("exact", "nodes", "seconds", *peers, "noisy", "noisy seconds")
        rows = [
            [law.name, f"`{law.formula}`", count_nodes(law.expression)]
            + [_cell(saved[law.name, *settings][key]) for key in keys]
            for law in laws
        ]
        header = ["Formula", "Nodes", "Recovered", "Our nodes", "s", *peers, noisy, "s"]
        print_table([title, *header], rows)


def _cell(value):
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.1f}" if isinstance(value, float) else value


if __name__ == "__main__":
    main()

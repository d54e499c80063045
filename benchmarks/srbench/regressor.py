"""What SRBench asks of a method. Copy this folder to its `algorithms/gsgp-export`."""

import copy

import sympy

from gsgp_export import GSGPRegressor

# SRBench scores simplicity too, and runs sympy's `simplify` on every formula.
est = GSGPRegressor(max_nodes=100, effort=5)

# Standardising would bury a law under shifts and scales.
eval_kwargs = {"scale_x": False, "scale_y": False, "test_params": {"effort": 0.1}}


def model(est, X=None):
    """The formula as text that sympy parses, in the column names of X if it has any."""
    fitted = est.model_
    names = getattr(X, "columns", fitted.symbols)
    renamed = {old: sympy.Symbol(str(new)) for old, new in zip(fitted.symbols, names, strict=True)}
    return sympy.sstr(fitted.sympy().xreplace(renamed), full_prec=True)


def get_population(est):
    """One estimator for each point of the trade-off between size and error."""
    population = [copy.copy(est) for _ in est.model_.record.formulas]
    for number, member in enumerate(population, start=1):
        member.model_ = est.model_.pick(number)
    return population


def get_best_solution(est):
    return est

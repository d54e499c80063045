import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone

from benchmarks.laws import LAWS, has_right_form, is_recovered
from benchmarks.srbench import regressor


@pytest.mark.parametrize(
    ("text", "recovered", "right_form"),
    [
        ("a*b/(b + n*a)", True, True),
        ("1.002/(1/a + 0.997*n/b)", False, True),
        ("1.002/(1/a + 0.997*n/b**1.001)", False, True),
        ("0.7*a**0.3*b**0.7/n**0.7", False, False),
        ("1/(1/a + n/b + a**3/100000)", False, False),
    ],
)
def test_the_benchmarks_verdicts(text, recovered, right_form):
    law, rng = LAWS["Thin lens"], np.random.default_rng(0)
    clean, wide = law.table(200, rng), law.table(200, rng, widen=True)
    assert is_recovered(sympy.parse_expr(text), law, wide) == recovered
    assert has_right_form(sympy.parse_expr(text), law, clean, wide) == right_form


def test_the_srbench_adapter_gives_text_that_sympy_parses():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 2)), columns=["mass", "speed"])
    est = clone(regressor.est).set_params(random_state=0).fit(X, X.mass * X.speed**2 / 2)
    assert sympy.parse_expr(regressor.model(est, X)) == sympy.parse_expr("mass*speed**2/2")
    population = regressor.get_population(est)
    assert len(population) > 1
    for member in population:
        formula = sympy.parse_expr(regressor.model(member))
        function = sympy.lambdify(sympy.symbols("mass speed"), formula)
        np.testing.assert_allclose(member.predict(X), function(X.mass, X.speed), rtol=1e-12)

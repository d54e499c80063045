"""Textbook laws, and tables drawn from them. Sizes are counted on the formulas as written here."""

from typing import NamedTuple

import numpy as np
import sympy


class Law(NamedTuple):
    name: str
    formula: str
    # Each input's range. An input that the formula does not use is an irrelevant column.
    ranges: dict

    @property
    def symbols(self):
        return [sympy.Symbol(name) for name in self.ranges]

    @property
    def expression(self):
        return sympy.parse_expr(self.formula, dict(zip(self.ranges, self.symbols, strict=True)))

    def table(self, rows, rng, widen=False):
        """Uniform inputs and exact outputs. Wider rows where the law is undefined are left out."""
        low, high = np.array([wider(*r) if widen else r for r in self.ranges.values()]).T
        X = rng.uniform(low, high, (rows, len(low)))
        with np.errstate(all="ignore"):
            y = sympy.lambdify(self.symbols, self.expression)(*X.T)
        return X[np.isfinite(y)], y[np.isfinite(y)]


def count_nodes(expression):
    return sum(1 for _ in sympy.preorder_traversal(expression))


def wider(low, high):
    """A range twice as wide, about the same middle unless a positive input would reach zero."""
    start = low - (high - low) / 2
    start = max(start, low / 2) if low >= 0 else start
    return start, start + 2 * (high - low)


def law(name, formula, default="", **ranges):
    """Inputs named in `default` range from 1 to 5."""
    return Law(name, formula, dict.fromkeys(default.split(), (1, 5)) | ranges)


# The search was developed against these.
TUNING = [
    law("Kepler's third law", "2*pi*sqrt(a**3/(6.674e-11*M))", a=(5e10, 8e11), M=(1e30, 4e30)),
    law("Coulomb's law", "q1*q2/(4*pi*e*r**2)", "e r", q1=(-3, 3), q2=(-3, 3)),
    law(
        "Ideal gas, two idle columns", "8.314*n*T/V", "n u", T=(250, 400), V=(0.01, 0.1), w=(-1, 1)
    ),
    law("Adiabatic pressure", "p*(V1/V2)**1.4", "p V1 V2"),
    law("Kinetic energy", "m*(u**2 + v**2 + w**2)/2", "m", u=(-3, 3), v=(-3, 3), w=(-3, 3)),
    law("Gravitational work", "G*m1*m2*(1/r2 - 1/r1)", "G m1 m2 r1 r2"),
    law("Lorentz force", "q*(F + B*v*sin(t))", "q F B v t"),
    law("Distance", "sqrt((x2 - x1)**2 + (y2 - y1)**2)", "x1 x2 y1 y2"),
    law("Law of cosines", "sqrt(a**2 + b**2 - 2*a*b*cos(s - t))", "a b s t"),
    law("Relativistic mass", "m/sqrt(1 - v**2/c**2)", "m", v=(1, 2), c=(3, 10)),
    law("Time dilation", "t/sqrt(1 - v**2/8.988e16)", "t", v=(1e7, 2.5e8)),
    law(
        "Lorentz transformation",
        "(x - u*t)/sqrt(1 - u**2/c**2)",
        x=(5, 10),
        u=(1, 2),
        t=(1, 2),
        c=(3, 20),
    ),
    law("Adding velocities", "(u + v)/(1 + u*v/c**2)", "u v c"),
    law("Centre of mass", "(m1*r1 + m2*r2)/(m1 + m2)", "m1 m2", r1=(-4, 4), r2=(-4, 4)),
    law("Thin lens", "1/(1/a + n/b)", "a b n"),
    law("Michaelis-Menten, one idle column", "V*S/(K + S)", "V K u", S=(0.1, 20)),
    law("Van der Waals", "8.314*T/(V - 0.043) - 3.6/V**2", T=(250, 500), V=(0.1, 1)),
    law("Lennard-Jones", "4*e*((s/r)**12 - (s/r)**6)", "e", s=(0.9, 1.1), r=(1, 2.5)),
    law(
        "Driven oscillator",
        "F/sqrt((a**2 - w**2)**2 + g**2*w**2)",
        "F",
        a=(1, 3),
        w=(1, 3),
        g=(0.5, 2),
    ),
    law(
        "Normal density", "exp(-(x - m)**2/(2*s**2))/(sqrt(2*pi)*s)", x=(-2, 2), m=(-1, 1), s=(1, 3)
    ),
    law("Barometric formula", "n*exp(-m*g*x/(k*T))", "n m g x k T"),
    law("Arrhenius", "A*exp(-W/(8.314*T))", A=(1e9, 1e10), W=(4e4, 6e4), T=(500, 900)),
    law("Planck oscillator", "h*w/(exp(h*w/(k*T)) - 1)", "h w k T"),
    law("Diode", "i*(exp(q*V/(k*T)) - 1)", "i", q=(1, 2), V=(1, 2), k=(1, 2), T=(1, 2)),
    law("Logistic growth", "K/(1 + 9*exp(-r*t))", "K", r=(0.2, 1), t=(0, 10)),
    law("Isothermal work", "n*k*T*log(V2/V1)", "n k T V1 V2"),
    law("Magnetisation", "n*u*tanh(u*B/(k*T))", "n u B k T"),
    law("Damped oscillation", "A*exp(-0.3*t)*cos(2.5*t)", "A", t=(0, 8)),
    law("Travelling wave", "A*sin(k*x - w*t)", "A", k=(1, 2), x=(0, 3), w=(1, 2), t=(0, 3)),
    law("Interference", "a + b + 2*sqrt(a*b)*cos(d)", "a b d"),
    law("Diffraction grating", "i*sin(n*t/2)**2/sin(t/2)**2", "i n t"),
    law("Kepler orbit", "a*(1 - e**2)/(1 + e*cos(t))", "a", e=(0.1, 0.6), t=(0, 6.28)),
    law("Bacterial respiration", "20 - x - x*y/(1 + x**2/2)", x=(0, 10), y=(5, 30)),
    law("Bar magnets", "sin(x - y)/2 - sin(x)", x=(-3, 3), y=(-3, 3)),
    law("Nested sines", "sin(x) + sin(x + x**2)", x=(-1, 1)),
    law("Two logarithms", "log(x + 1) + log(x**2 + 1)", x=(0, 2)),
]

# These were written after tuning, and nothing was changed in response to them.
FRESH = [
    law("Pipe flow", "pi*p*r**4/(8*u*L)", p=(1e3, 1e5), r=(1e-3, 1e-2), u=(1e-3, 0.1), L=(1, 9)),
    law("Rocket equation", "u*log(1 + f/m) - 9.81*t", u=(2e3, 4e3), f=(1, 9), m=(1, 3), t=(9, 90)),
    law("Vis-viva equation", "sqrt(3.986e14*(2/r - 1/a))", r=(7e6, 1e7), a=(8e6, 4e7)),
    law("Elastic collision", "((m - n)*u + 2*n*v)/(m + n)", "m n", u=(-5, 5), v=(-5, 5)),
    law(
        "Low-pass filter",
        "V/sqrt(1 + (2*pi*f*R*C)**2)",
        V=(-5, 5),
        f=(50, 2e3),
        R=(1e3, 1e4),
        C=(1e-8, 1e-7),
    ),
    law("Log-mean difference", "(a - b)/log(a/b)", a=(40, 90), b=(5, 30), idle=(0, 1)),
    law("Yukawa potential", "-g**2*exp(-m*r)/r", g=(-3, 3), m=(0.2, 2), r=(0.3, 4)),
    law("Gompertz growth", "K*exp(-4*exp(-c*t))", K=(50, 200), c=(0.2, 0.8), t=(0, 12)),
    law(
        "Slider and crank",
        "r*cos(t) + sqrt(L**2 - r**2*sin(t)**2)",
        r=(1, 2),
        L=(4, 6),
        t=(0, 6.28),
    ),
    law("Beats", "A*cos(p*t) + B*cos(q*t)", "A B", p=(1, 2), q=(2, 3), t=(-3, 3)),
]

"""A model's methods for showing its formula: as text, LaTeX, a sympy expression or a plot."""

from abc import abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.predictor import Predictor
from gsgp_export.storage.record import Formula

if TYPE_CHECKING:
    import sympy
    from matplotlib.axes import Axes

    from gsgp_export.display.effects import EffectTable


class DisplayMethods(Predictor):
    """The part of `Model` that shows its formula."""

    @property
    @abstractmethod
    def targets(self) -> Mapping[str, "DisplayMethods"]:
        """See `Model.targets`."""

    @property
    @abstractmethod
    def formula(self) -> Formula:
        """See `Model.formula`."""

    @property
    @abstractmethod
    def simplified(self) -> Graph:
        """See `Model.simplified`."""

    @property
    @abstractmethod
    def readable(self) -> Graph:
        """See `Model.readable`."""

    def __str__(self) -> str:
        return self.text()

    @property
    def symbols(self) -> "tuple[sympy.Symbol, ...]":
        """One symbol for each input column, in order."""
        from gsgp_export.symbolic.to_sympy import input_symbols

        return input_symbols(self.schema)

    @property
    def effects(self) -> "dict[str, EffectTable]":
        """The formula's tables with every digit, by their text in it, such as "effect(store)"."""
        from gsgp_export.display.effects import effect_tables

        return effect_tables(self.readable, self.schema)

    def sympy(self) -> "sympy.Expr":
        """Give the simplified formula to sympy.

        Returns
        -------
        sympy.Expr
            An expression in `symbols`, for rows without gaps.
        """
        from gsgp_export.symbolic.to_sympy import to_expression

        return to_expression(self.readable, self.symbols)

    def text(self, whole: bool = False) -> str:
        """Write the simplified formula as text, as `print(model)` does.

        Parameters
        ----------
        whole : bool, default=False
            Whether to give every term of a long formula and every level of a long table.

        Returns
        -------
        str
            The equation with rounded constants, and comment lines on its notation.
        """
        from gsgp_export.display.formula import RANGES_CAVEAT, formula_text

        if len(self.targets) > 1:
            return "\n\n".join(model.text(whole) for model in self.targets.values())
        text = formula_text(self.readable, self.schema, whole)
        return text if self.readable == self.simplified else f"{text}\n# {RANGES_CAVEAT}"

    def latex(self) -> str:
        """Typeset the simplified formula.

        Returns
        -------
        str
            LaTeX source, without the guards that act only outside the training ranges.
        """
        from gsgp_export.display.formula import formula_latex

        if len(self.targets) > 1:
            lines = " \\\\\n".join(model.latex() for model in self.targets.values())
            return f"\\begin{{gathered}}\n{lines}\n\\end{{gathered}}"
        return formula_latex(self.readable, self.schema)

    def plot(
        self, X: Any, y: Any, *, level: float | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw rows as points, with the formula's curve and its interval. Needs matplotlib.

        With two inputs, there is a curve along one for a few values of the other.

        Parameters
        ----------
        X : array, DataFrame, dict of columns or list of rows
            As for `predict`.
        y : array-like of shape (n_rows,)
            The target.
        level : float, optional
            The interval's level. The default is 0.9, or the most that the model supports.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure of pyplot's.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        GSGPError
            If the formula reads more than two inputs, or has no interval of that level.
        """
        if find_spec("matplotlib") is None:
            raise GSGPError("A plot needs matplotlib. Install it with `pip install matplotlib`.")
        from gsgp_export.display.plot import plot_fit

        return plot_fit(self, self.formula.graph, X, y, ax, level)

    def _repr_latex_(self) -> str:
        from gsgp_export.display.formula import notebook_latex

        models = self.targets.values()
        return "\n\n".join(notebook_latex(model.readable, model.schema) for model in models)

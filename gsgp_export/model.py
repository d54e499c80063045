"""A formula with its schema: it predicts, shows itself and exports itself."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from gsgp_export.display.methods import DisplayMethods
from gsgp_export.errors import GSGPError
from gsgp_export.exports.exporting import Exporting
from gsgp_export.exports.registry import find_language
from gsgp_export.expr.graph import Graph, joined_graph
from gsgp_export.expr.size import graph_size
from gsgp_export.onnx_model import OnnxModel, read_export
from gsgp_export.runtime.card import Card, Limits, Policy
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.runtime.guards import unused_inputs
from gsgp_export.runtime.long_batches import LongBatchProgram
from gsgp_export.runtime.predictor import Predictor
from gsgp_export.schema.schema import Schema
from gsgp_export.storage import store
from gsgp_export.storage.estimates import Constant, Estimates
from gsgp_export.storage.record import Formula, Record
from gsgp_export.storage.targets import joined_record, target_records
from gsgp_export.support.files import StrPath
from gsgp_export.support.messages import listing, naming_target, option
from gsgp_export.training.given.refit_methods import RefitMethods

if TYPE_CHECKING:
    from gsgp_export.display.front import FormulaTable

# The rows on which a merged formula must agree with the original.
_PROBES = 48


class Model(Exporting, DisplayMethods, RefitMethods):
    """A fitted or imported formula, which predicts, shows itself and exports itself.

    Training, `load` and the importers make one. It never changes: `pick` and `with_policy` return
    new models.

    Parameters
    ----------
    record : Record
        The contents of a model file.

    Attributes
    ----------
    record : Record
        Every formula of the size/error table, with the schema and how the model was trained.
    graph : Graph or VectorGraph
        The default formula as it was trained, which `predict` computes; or every target's.

    Notes
    -----
    A model of several targets predicts, prints, saves and exports them together. What belongs to
    one formula, such as `formulas` or `sympy`, is asked of one of its `targets`.
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        self.graph = joined_graph([r.formulas[r.default].graph for r in target_records(record)])

    def __reduce__(self) -> tuple[type["Model"], tuple[Record]]:
        return Model, (self.record,)

    def __repr__(self) -> str:
        return f"<Model of {', '.join(map(repr, self.targets))}: {len(self.schema.columns)} inputs>"

    @property
    def targets(self) -> dict[str, "Model"]:
        """A model of one target for each of this one's, by name and in order."""
        return {model.record.schema.target: model for model in self._parts or [self]}

    @cached_property
    def _parts(self) -> list["Model"]:
        """Empty for a model of one target."""
        return list(map(Model, target_records(self.record))) if self.record.others else []

    def _require_one_target(self) -> None:
        if self._parts:
            names = list(self.targets)
            raise GSGPError(
                f"This model has a formula for each of {listing(names)}. "
                f"Choose one first, as in model.targets[{names[0]!r}]."
            )

    @property
    def formula(self) -> Formula:
        """The default formula, with its scores and calibration."""
        self._require_one_target()
        return self.record.formulas[self.record.default]

    @property
    def schema(self) -> Schema:
        """The input columns with their ranges, and the target's name."""
        # Not through the card, whose checksum passes over the whole model.
        return self.record.schema

    @cached_property
    def card(self) -> Card:  # type: ignore[override]
        """The schema, checksum, policy, limits, held-out scores and calibration."""
        if self._parts:
            shared = {"checksum": store.checksum(self.record), "unused": unused_inputs(self.graph)}
            first, *others = (msgspec.structs.replace(m.card, **shared) for m in self._parts)
            return msgspec.structs.replace(first, others=tuple(others))
        record, formula = self.record, self.formula
        return Card(
            record.schema,
            store.checksum(record),
            record.policy,
            _default_limits(record),
            formula.held_out,
            formula.calibration,
            unused=unused_inputs(formula.graph),
        )

    @property
    def n_nodes(self) -> int:
        """The formula's size; `sympy()` has at most this many nodes. Several targets' add up."""
        return sum(graph_size(model.formula.graph) for model in self.targets.values())

    @cached_property
    def formulas(self) -> "FormulaTable":
        """The size/error table, from small to accurate: a list of rows that prints as a table."""
        from gsgp_export.display.front import formula_table

        self._require_one_target()
        return formula_table(self.record, lambda number: self.pick(number).readable)

    @property
    def baselines(self) -> list[GraphPredictor]:
        """The generalised linear model and the constant; none for a fit by least squares."""
        self._require_one_target()
        return [GraphPredictor(each.graph, Card(self.schema)) for each in self.record.baselines]

    @cached_property
    def estimates(self) -> Estimates | None:
        """The form with its constants as printed, and their fit; None for a long formula."""
        from gsgp_export.training.given.printed import printed_estimates

        return printed_estimates(self.formula, self.schema, lambda: self.readable)

    @property
    def constants(self) -> dict[str, Constant]:
        """Each constant's `value` and `stderr`, by its typed name, or else as c1, c2, ..."""
        return dict(self.estimates.constants) if self.estimates else {}

    def pick(self, number: int, *others: int) -> "Model":
        """Choose another formula of the size/error table.

        Parameters
        ----------
        number : int
            The formula's number in the table that `show` prints, from 1.
        *others : int
            With several targets, the number for each of the rest, in order.

        Returns
        -------
        Model
            A model whose default is that formula.
        """
        numbers = (number, *others)
        if len(numbers) != len(self.targets):
            usual = [str(model.record.default + 1) for model in self.targets.values()]
            choice = option(f"pick({', '.join(usual)})", f"--formula {','.join(usual)}")
            raise GSGPError(
                f"This model predicts {listing(list(self.targets))}. Give one formula's number for "
                f"each target, as in {choice}."
            )
        if self._parts:
            records = []
            for (name, model), chosen in zip(self.targets.items(), numbers, strict=True):
                with naming_target(name):
                    records.append(model.pick(chosen).record)
            return Model(joined_record(records))
        count = len(self.record.formulas)
        if not 1 <= number <= count:
            raise GSGPError(f"There is no formula {number}; this model has formulas 1 to {count}.")
        return Model(msgspec.structs.replace(self.record, default=number - 1))

    def with_policy(self, on_gap: str | None = None, out_of_range: str | None = None) -> "Model":
        """Choose another rule for gaps, or for inputs outside the training range.

        Parameters
        ----------
        on_gap : {"fill", "nan"}, optional
            Whether a gap or an unseen category is filled, or gives NaN.
        out_of_range : {"extrapolate", "clamp", "nan"}, optional
            Whether such an input is used as it is, is moved to the range's end, or gives NaN.

        Returns
        -------
        Model
            A model with the rules given, and this one's for any not given.
        """
        old = self.record.policy
        wanted = {"on_gap": on_gap or old.on_gap, "out_of_range": out_of_range or old.out_of_range}
        try:
            policy = msgspec.convert(wanted, Policy)
        except msgspec.ValidationError as error:
            raise GSGPError(
                "on_gap is 'fill' or 'nan', and out_of_range is 'extrapolate', 'clamp' or 'nan'."
            ) from error
        parts = target_records(self.record)
        return Model(joined_record([msgspec.structs.replace(r, policy=policy) for r in parts]))

    def save(self, path: StrPath) -> None:
        """Write the model file, which `load` opens.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing one is replaced only once the new one is complete.
        """
        store.write_record(self.record, path)

    @cached_property
    def _long_batch_program(self) -> LongBatchProgram:
        # Merging like terms halves a published method's work, and needs no sympy.
        from gsgp_export.symbolic.normalise import normalise
        from gsgp_export.symbolic.probes import typical_rows

        rows = typical_rows(self.schema, _PROBES)
        graphs = [normalise(model.formula.graph, rows) for model in self.targets.values()]
        return LongBatchProgram(joined_graph(graphs), self.card)

    @cached_property
    def simplified(self) -> Graph:
        """The graph after its trip through sympy, which the exports are written from."""
        from gsgp_export.symbolic.simplify import simplify

        graph = self.formula.graph
        return graph if self.formula.keeps_form else simplify(graph, self.schema)

    @cached_property
    def readable(self) -> Graph:
        """The simplified graph, shortened with what the inputs' ranges prove, for display."""
        from gsgp_export.symbolic.simplify import simplify_in_ranges

        if self.formula.keeps_form:
            return self.simplified
        return simplify_in_ranges(self.simplified, self.schema)


def _default_limits(record: Record) -> Limits:
    """A floor that the user did not ask for belongs only to the formulas that end in it."""
    graph = record.formulas[record.default].graph
    is_implied = record.training is not None and record.training.settings.get("bounds", ()) is None
    if is_implied and graph.nodes[graph.output].op != "max":
        return msgspec.structs.replace(record.limits, low=None)
    return record.limits


def onnx_bytes(model: Model, **options: Any) -> bytes:
    """Make a checked ONNX export in memory, with the model's own policy.

    Parameters
    ----------
    model : Model
        The model to export.
    **options
        `interval`, `dtype`, `named_inputs` and `flags`, as for `Model.to_onnx`.

    Returns
    -------
    bytes
        The file's contents.
    """
    from gsgp_export.exports.export import checked_files

    onnx, name, number = find_language("onnx"), "The export", model._numbers
    files, _ = checked_files(
        model._exported, model, onnx, onnx.parse_options(options), name, number
    )
    return files.contents[name]


def load(path: StrPath) -> Model:
    """Open a model file. Nothing in it is run.

    Parameters
    ----------
    path : str or path-like
        A file from `train`, `import` or `Model.save`, of this release or an earlier one.

    Returns
    -------
    Model

    Raises
    ------
    GSGPError
        If the file cannot be read, is damaged, or is not a model file.
    """
    return Model(store.read_record(path))


def load_predictor(path: StrPath) -> Predictor:
    """Open a model file or an ONNX export, whatever its name.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    Model or OnnxModel
    """
    # An ONNX file opens with its IR version, which is protobuf field 1.
    is_onnx = Path(path).suffix.lower() == ".onnx" or read_export(path, 1) == b"\x08"
    return OnnxModel(path) if is_onnx else load(path)

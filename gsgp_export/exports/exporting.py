"""The part of a model that writes a checked export in any language, and verifies one."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from gsgp_export.exports.language import HostLimitError
from gsgp_export.exports.methods import ExportMethods, OnGap, OutOfRange
from gsgp_export.exports.registry import find_language
from gsgp_export.expr.graph import AnyGraph, Graph, joined_graph
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.storage.record import Record
from gsgp_export.support.arrays import Floats
from gsgp_export.support.files import StrPath
from gsgp_export.support.messages import option

if TYPE_CHECKING:
    from gsgp_export.exports.check.compare import Agreement
    from gsgp_export.exports.export import ExportResult
    from gsgp_export.exports.stamp import FormulaNumbers, Stamp


class Exporting(GraphPredictor, ExportMethods):
    """The part of `Model` that joins its formulas and its policy to the exports."""

    record: Record

    @property
    @abstractmethod
    def targets(self) -> Mapping[str, Self]:
        """See `Model.targets`."""

    @property
    @abstractmethod
    def simplified(self) -> Graph:
        """See `Model.simplified`."""

    @property
    @abstractmethod
    def n_nodes(self) -> int:
        """See `Model.n_nodes`."""

    @abstractmethod
    def pick(self, number: int, *others: int) -> Self:
        """See `Model.pick`."""

    @abstractmethod
    def with_policy(self, on_gap: str | None = None, out_of_range: str | None = None) -> Self:
        """See `Model.with_policy`."""

    @property
    def _exported(self) -> AnyGraph:
        return joined_graph([model.simplified for model in self.targets.values()])

    @property
    def _numbers(self) -> "FormulaNumbers":
        """The default formula's number, or each target's."""
        numbers = tuple(model.record.default + 1 for model in self.targets.values())
        return numbers if self.record.others else numbers[0]

    def export(
        self,
        language: str,
        path: StrPath,
        *,
        on_gap: OnGap | None = None,
        out_of_range: OutOfRange | None = None,
        **options: Any,
    ) -> "ExportResult":
        """Write a checked export in a language given by name.

        Parameters
        ----------
        language : str
            As in the `to-` commands, such as "python", "c" or "onnx".
        path : str or path-like
            The file to write.
        on_gap, out_of_range : str, optional
            As for `with_policy`.
        **options
            The language's options, as for its `to_` method.

        Returns
        -------
        ExportResult
            The files written, and how closely they agree with `predict`.

        Raises
        ------
        GSGPError
            For an unknown language or option, or if the export differs from `predict`.
        """
        from gsgp_export.exports.export import export, fits

        found = find_language(language)
        parsed = found.parse_options(options)
        model = self.with_policy(on_gap, out_of_range) if on_gap or out_of_range else self
        try:
            return export(self._exported, model, found, parsed, path, self._numbers)
        except HostLimitError as error:
            advice = f"Train again with a lower {option('max_nodes', '--max-nodes')}."
            defaults = [part.record.default + 1 for part in self.targets.values()]
            for fewer in range(1, max(defaults)):
                numbers = [max(default - fewer, 1) for default in defaults]
                smaller, number = model.pick(*numbers), ",".join(map(str, numbers))
                if fits(smaller._exported, smaller.card, found, parsed, path):
                    choice = option(f"model.pick({number})", f"--formula {number}")
                    advice = f"Formula {number}, of {smaller.n_nodes:,} nodes, fits: use {choice}."
                    break
            raise HostLimitError(f"{error} {advice}") from error

    def verify(self, path: StrPath, X: Floats | None = None) -> "Agreement":
        """Run an existing export and compare it with this model. Verify only files that you trust.

        Parameters
        ----------
        path : str or path-like
            The export. It states its language, formula, policy and precision.
        X : ndarray of shape (n_rows, n_columns), optional
            Further rows to compare on, encoded as for `compute`.

        Returns
        -------
        Agreement
            How closely the two agree.

        Raises
        ------
        GSGPError
            If they differ, the export is another model's, or this machine cannot run it.
        """
        from gsgp_export.exports.verify import verify

        return verify(path, self._stamped, X)

    def _stamped(self, stamp: "Stamp") -> Self | None:
        """This model with the stamp's formula and policy, if the checksums then match."""
        if self.record.others and isinstance(stamp.formula, int):
            return next(
                filter(None, (model._stamped(stamp) for model in self.targets.values())), None
            )
        numbers = (stamp.formula,) if isinstance(stamp.formula, int) else stamp.formula
        counts = [len(model.record.formulas) for model in self.targets.values()]
        if len(numbers) != len(counts) or not all(
            1 <= number <= count for number, count in zip(numbers, counts, strict=True)
        ):
            return None
        picked, policy = self.pick(*numbers), stamp.policy
        variants = (picked, picked.with_policy(policy.on_gap, policy.out_of_range))
        return next((model for model in variants if model.card.checksum == stamp.checksum), None)

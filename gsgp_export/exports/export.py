"""Write an export, run it, compare it with `predict`, and only then put its files in place."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gsgp_export.exports.check.compare import Agreement
from gsgp_export.exports.check.targets import check_for
from gsgp_export.exports.job import ExportFiles, ExportJob
from gsgp_export.exports.language import ExportOptions, HostLimitError, Language
from gsgp_export.exports.stamp import FormulaNumbers
from gsgp_export.exports.trial import Trial
from gsgp_export.expr.graph import AnyGraph
from gsgp_export.runtime.card import Card
from gsgp_export.runtime.graph_predictor import GraphPredictor
from gsgp_export.support.files import StrPath, check_replaceable, check_writable, replacing


@dataclass(frozen=True)
class ExportResult:
    """What an export wrote, and how well it agrees. It prints as the command's report.

    Attributes
    ----------
    paths : tuple of Path
        The files written.
    agreement : Agreement or None
        The check's findings; None where this machine cannot run the language.
    notes : tuple of str
        Further sentences for the user, such as the export's cost.
    """

    paths: tuple[Path, ...]
    agreement: Agreement | None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        checked = [str(self.agreement)] if self.agreement else []
        return "\n".join([f"Wrote {' and '.join(map(str, self.paths))}.", *checked, *self.notes])


def export(
    graph: AnyGraph,
    reference: GraphPredictor,
    language: Language,
    options: ExportOptions,
    path: StrPath,
    formula: FormulaNumbers = 1,
) -> ExportResult:
    """Write a checked export. A failed check raises, and leaves existing files alone.

    Parameters
    ----------
    graph : Graph
        The formula to write, usually simplified.
    reference : GraphPredictor
        The formula as trained, with its card. The export must compute what it does.
    language : Language
        From the registry.
    options : ExportOptions
        From `language.parse_options`.
    path : str or path-like
        The main file. Any others go beside it.
    formula : int or tuple of int, default=1
        The formula's number in its model file, or each target's, for `verify`.
    """
    check_writable(path)
    path = Path(path)
    files, agreement = checked_files(graph, reference, language, options, path.name, formula)
    contents = {path.with_name(name): content for name, content in files.contents.items()}
    # The user did not name these, so they replace only our own files.
    for companion in contents.keys() - {path}:
        check_writable(companion)
        check_replaceable(companion)
    with ExitStack() as stack:
        for destination, content in contents.items():
            stack.enter_context(replacing(destination)).write(content)
    return ExportResult(tuple(contents), agreement, files.notes)


def fits(
    graph: AnyGraph, card: Card, language: Language, options: ExportOptions, path: StrPath
) -> bool:
    """Whether a formula is within the limits of the program that would run its export."""
    name, options = Path(path).name, options.for_file(Path(path))
    # Which formulas have intervals is another matter.
    options = msgspec.structs.replace(options, interval=None)
    rows = check_for(GraphPredictor(graph, card), options).self_test_rows
    try:
        language.writer.write(ExportJob(name, graph, card, language.name, options, 1, rows))
    except HostLimitError:
        return False
    return True


def checked_files(
    graph: AnyGraph,
    reference: GraphPredictor,
    language: Language,
    options: ExportOptions,
    name: str,
    formula: FormulaNumbers = 1,
) -> tuple[ExportFiles, Agreement | None]:
    """Make and check an export in memory. The parameters are `export`'s, with a file's name."""
    card, notes = reference.card, []
    options = options.for_file(Path(name))
    if options.interval is not None:
        card.require_intervals(options.interval)
    check = check_for(reference, options)
    if not check.agrees(GraphPredictor(graph, card).compute(check.X)):
        graph = reference.graph
        notes.append("The formula is exported unsimplified, because that is closer to predict.")
    job = ExportJob(name, graph, card, language.name, options, formula, check.self_test_rows)
    files = language.writer.write(job)
    trial = Trial(name, files.contents.__getitem__, options, card.schema, check.X)
    runs = language.runner.run(trial)
    if not runs:
        unchecked = (
            f"Could not check the files, because there is no {language.lacks(options)}. "
            f"{language.remedy}, and run `gsgp-export verify`."
        )
        notes.insert(0, unchecked)
    return ExportFiles(files.contents, (*notes, *files.notes)), check.judge(runs) if runs else None

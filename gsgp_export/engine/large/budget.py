"""How many lineages, generations, trees and rows a problem gets."""

import math

import numpy as np

from gsgp_export.engine.folds import FOLDS
from gsgp_export.engine.large.evolution import SearchBudget
from gsgp_export.engine.large.lineage import LineageSettings
from gsgp_export.engine.large.pruning import SizeLimit
from gsgp_export.engine.large.scaling import Scaling
from gsgp_export.engine.large.steps import Prior
from gsgp_export.engine.large.tuning import Schedule
from gsgp_export.engine.problem import Problem
from gsgp_export.engine.settings import Auto
from gsgp_export.expr.graph import Builder
from gsgp_export.expr.size import node_sizes
from gsgp_export.support.arrays import Floats

# At an effort of 1: generations, a lineage's most trees, and Adam's moves in a generation.
_GENERATIONS = 20
_TREES = 120
_MOVES = 8
# With fewer rows for each tree in a move, its steps fit those rows and mislead the gradient.
_ROWS_PER_TREE = 18
# Gates fitted closely to their own rows overfit up to the first number of rows. The second bear it.
_FREE_ROWS = 400, 1100
# More would take a wide table's model past the size limit of a model file.
_MOST_LINEAGES = 18
# The powers of the effort by which lineages, trees and generations grow. They sum to about 1, so
# time grows in proportion. Below an effort of 1 only the generations give way, by the last power.
_LINEAGE_POWER, _TREE_POWER, _GENERATION_POWER, _LOW_EFFORT_POWER = 0.45, 0.25, 0.35, 0.6
# The first generation fits only lines, so fewer than this would leave no tree to compare it with.
_FEWEST_GENERATIONS = 2
# A generation reads this many rows and this share of the table, up to the most. The sample is fresh
# each time, so larger ones would add little.
_SAMPLE_ROWS, _SAMPLE_SHARE, _MOST_SAMPLE_ROWS = 4000, 0.1, 30_000


def choose_budget(problem: Problem, scaling: Scaling, auto: Auto) -> tuple[SearchBudget, int]:
    """The budget, and the number of lineages, which is even so that two cores share them."""
    effort, rows = auto.effort, len(problem.target)
    lineages = int(np.clip(2 * round(FOLDS * effort**_LINEAGE_POWER / 2), FOLDS, _MOST_LINEAGES))
    trees = round(_TREES * max(1, effort) ** _TREE_POWER)
    limit = SizeLimit(trees, _signal_sizes(problem, scaling))
    features = [signal.feature for signal in scaling.signals]
    directions = None if problem.directions is None else problem.directions[features]
    settings = LineageSettings(
        Prior(1.0, directions, freedom=float(np.interp(rows, _FREE_ROWS, (0, 1)))),
        Schedule(_MOVES, auto.learning_rate, rows_per_tree=_ROWS_PER_TREE),
        limit,
        np.array([signal.gated for signal in scaling.signals]),
    )
    power = _GENERATION_POWER if effort > 1 else _LOW_EFFORT_POWER
    generations = max(_FEWEST_GENERATIONS, round(_GENERATIONS * effort**power))
    sample_rows = min(_SAMPLE_ROWS + int(_SAMPLE_SHARE * rows), _MOST_SAMPLE_ROWS)
    return SearchBudget(generations, sample_rows, settings, auto.max_nodes or math.inf), lineages


def _signal_sizes(problem: Problem, scaling: Scaling) -> Floats:
    builder = Builder(problem.n_inputs)
    nodes = [signal.node(builder, problem.features)[0] for signal in scaling.signals]
    return np.array(node_sizes(builder.nodes), float)[nodes]

"""The nine published methods."""

from functools import partial

from gsgp_export.engine.papers.classes import Equivalence, Lines, Multiples, Shifts
from gsgp_export.engine.papers.geometric import run_hybrid, run_plain
from gsgp_export.engine.papers.settings import Filtered, Hybrid, Plain, Subtree
from gsgp_export.engine.papers.subtree import run_subtree
from gsgp_export.engine.problem import Method

_CLASSES: dict[str, type[Equivalence]] = {"gpplus": Shifts, "gpmul": Multiples, "ls": Lines}

METHODS: dict[str, Method] = {
    "gsgp": Method(Plain, run_plain),
    "hyb": Method(Hybrid, partial(run_hybrid, alternate=True)),
    "heh": Method(Hybrid, partial(run_hybrid, alternate=False)),
    **{
        prefix + name: Method(settings, partial(run_subtree, equivalence=equivalence))
        for prefix, settings in (("", Subtree), ("f", Filtered))
        for name, equivalence in _CLASSES.items()
    },
}

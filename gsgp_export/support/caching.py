"""Remembering what was computed from a large value that never changes."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")

# More than the category columns of the models that one process uses at a time.
_MOST_KEPT = 512


def cached_by_identity(function: Callable[[_Argument], _Result]) -> Callable[[_Argument], _Result]:
    """Like `lru_cache`, which would hash or compare all of a category's levels on every call."""
    # An entry keeps its argument alive, so no other object can have that id.
    kept: dict[int, tuple[_Argument, _Result]] = {}

    @wraps(function)
    def cached(argument: _Argument) -> _Result:
        if (entry := kept.get(id(argument))) is None:
            if len(kept) >= _MOST_KEPT:
                kept.clear()
            entry = kept[id(argument)] = argument, function(argument)
        return entry[1]

    return cached

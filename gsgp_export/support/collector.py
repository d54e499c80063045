"""Keeps Python's garbage collector from spending time on objects that will free themselves."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# More objects than a search usually holds at once. Python's default is 700.
_YOUNG_OBJECTS = 20_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """A search's many tuples otherwise set off passes over every object of the whole process."""
    young, *older = gc.get_threshold()
    # The user has turned collection off or down, or another thread's fit will restore it.
    if not 0 < young < _YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)

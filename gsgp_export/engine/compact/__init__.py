"""The search for small formulas: a front of size against error, and laws where there are any."""

from gsgp_export.engine.compact.search import Found, Request, search_compact
from gsgp_export.engine.compact.trees import FUNCTIONS

__all__ = ["FUNCTIONS", "Found", "Request", "search_compact"]

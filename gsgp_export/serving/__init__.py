"""The HTTP server. Given an ONNX file, it loads neither sympy nor scikit-learn."""

from gsgp_export.serving.app import create_app
from gsgp_export.serving.limits import RequestLimits

__all__ = ["RequestLimits", "create_app"]

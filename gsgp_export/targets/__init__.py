"""The Python, C and ONNX exports, and the check that compares them with predict."""

"""The HTTP server. It needs only an ONNX file."""

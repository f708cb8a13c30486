"""Conversion to ONNX. It is imported on first use, as it needs the `onnx` extra."""

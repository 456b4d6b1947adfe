"""Models that answer: ONNX Runtime on the CPU, or a server."""

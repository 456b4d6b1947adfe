"""Runs a chat model: locally with ONNX Runtime on the CPU, or through a server."""

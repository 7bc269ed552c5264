"""Tagging with an exported folder: onnxruntime and NumPy, and no torch."""

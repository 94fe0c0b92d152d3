"""NumPy's conventions, which ONNX follows too, on top of the builder's ops."""

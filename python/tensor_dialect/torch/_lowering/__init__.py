"""Writes nodes as MLIR. It adds PyTorch's dtypes, checks and symbols to the IR builder."""

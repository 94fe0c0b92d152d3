"""Captures a function as a graph of functional ATen ops, with eager PyTorch's strides."""

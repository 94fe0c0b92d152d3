"""The error of the builder."""


class Unsupported(Exception):
    """An op cannot be compiled with these operands. The text says why.

    A PyTorch converter raises it to leave a node to PyTorch.
    """

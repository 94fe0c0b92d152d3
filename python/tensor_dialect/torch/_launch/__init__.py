"""Compiles and calls the regions, and hands over to eager PyTorch when one fails."""

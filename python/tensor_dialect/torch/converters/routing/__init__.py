"""Sorts, ragged rows and bags."""

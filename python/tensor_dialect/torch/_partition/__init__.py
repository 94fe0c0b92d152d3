"""Decides which nodes are compiled, and groups them into regions."""

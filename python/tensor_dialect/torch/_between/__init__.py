"""Runs the large selections, sorts and copies between Dynamo's graphs on our kernels."""

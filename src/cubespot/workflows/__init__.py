"""Paths in, files out."""

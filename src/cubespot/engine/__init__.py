"""Reduce and map over the blocks of a cube."""

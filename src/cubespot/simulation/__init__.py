"""Simulated scenes, labelled datasets and the two demonstrations."""

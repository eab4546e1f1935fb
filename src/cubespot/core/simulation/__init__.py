"""Simulated scenes, for demonstrations, tests and training without labelled data."""

from cubespot.core.simulation.hidden_paint import MaterialScene, material_scene

__all__ = ["MaterialScene", "material_scene"]

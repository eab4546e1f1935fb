"""Boxes on scenes of any size: the predictor, tiling, merging and metrics. No torch."""

from cubespot.boxes.result import Boxes

__all__ = ["Boxes"]

"""Draw augmented training crops.

The spectral filter is linear, so cubes are kept and augmented as its few channels, however many
bands they have.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.training.light import Light
from cubespot.objects.training.scenes import LabelledCube

_CACHE_BYTES = 2**31
_SCENE_VALUES = 2**27
_SMALL_SET = 128
"""A set that fills no more crops than this is soon learnt by heart, so it is disguised more."""
_MOSAIC_SHARE, _SMALL_SET_MOSAIC_SHARE = 0.9, 0.6
_NOISE, _SMALL_SET_NOISE = 0.05, 0.25
_BLENDED_SHARE, _BLEND = 0.6, (0.1, 0.28)
_OBJECT_SHARE, _HARD_NEGATIVE_SHARE = 0.65, 0.1
_ZOOM, _STRETCH, _TILT_DEGREES = 1.4, 1.15, 10.0
_ZOOM_OUT_POWER = 1.5
"""Objects shrink further than they grow: the small ones are the rare and the hard."""
_OVERHANG = 0.05
_VISIBLE_SHARE = 0.35

HardNegative = tuple[int, float, float]
"""A scene's number, and x and y in it."""


@dataclass(frozen=True)
class Piece:
    """A rectangle of a crop, and where in a scene it comes from."""

    xyxy: tuple[int, int, int, int]
    scene: int
    centre: np.ndarray
    """(2,): x and y, in the scene, of the rectangle's centre."""
    axes: np.ndarray
    """(2, 2): a step in the crop, as a row vector, times this is the step in the scene."""

    def to_scene(self, points: np.ndarray) -> np.ndarray:
        return (points - np.add(self.xyxy[:2], self.xyxy[2:]) / 2) @ self.axes + self.centre


@dataclass(frozen=True)
class Batch:
    channels: Tensor
    """(n, channels, window, window)."""
    xyxy: Tensor
    """(n, boxes, 4), padded."""
    labels: Tensor
    """(n, boxes), with -1 for padding."""
    pieces: list[list[Piece]]

    def locate(self, false_alarms: list[list[float]]) -> list[HardNegative]:
        """Where in the scenes some (crop, x, y) lie."""
        found = []
        for crop, x, y in false_alarms:
            for piece in self.pieces[int(crop)]:
                left, top, right, bottom = piece.xyxy
                if left <= x < right and top <= y < bottom:
                    across, down = piece.to_scene(np.array([x, y])).tolist()
                    found.append((piece.scene, across, down))
        return found


class Crops:
    """Crops around objects, at random, and where the model has lately seen objects that are not."""

    def __init__(self, scenes: list[LabelledCube], model: Sdcm) -> None:
        self.scenes, self.filter = scenes, model.filter
        self.window, self.span = model.description.window, model.description.span
        self.objects = [(i, box) for i, scene in enumerate(scenes) for box in scene.sample.xyxy]
        areas = np.array([math.prod(scene.shape) for scene in scenes])
        self.shares = areas / areas.sum()
        self.per_epoch = int(np.ceil(areas / self.span**2).sum())
        self.small = self.per_epoch <= _SMALL_SET
        self.mosaic_share = _SMALL_SET_MOSAIC_SHARE if self.small else _MOSAIC_SHARE
        noise = _SMALL_SET_NOISE if self.small else _NOISE
        self.light = Light(model.filter, model.description.wavelengths, noise)
        # A crop about one object of a crowd shows the others too, so each is drawn less often.
        odds = np.concatenate([1 / _crowding(scene.sample.xyxy, self.span / 4) for scene in scenes])
        self.object_odds = odds.cumsum() / odds.sum()
        self._cache: dict[int, Tensor] = {}
        self._cached_bytes = 0

    def batch(
        self, size: int, rng: np.random.Generator, hard_negatives: Sequence[HardNegative] = ()
    ) -> Batch:
        window = self.window
        channels = torch.empty(size, window, window, self.filter.projection.shape[1])
        layouts, targets = [], []
        for crop in channels:
            rectangles = [(0, 0, window, window)]
            if rng.random() < self.mosaic_share:
                x, y = rng.integers(window * 3 // 10, window * 7 // 10, size=2).tolist()
                rectangles = [
                    (0, 0, x, y), (x, 0, window, y), (0, y, x, window), (x, y, window, window)
                ]  # fmt: skip
            pieces = [self._place(rectangle, rng, hard_negatives) for rectangle in rectangles]
            for piece in pieces:
                left, top, right, bottom = piece.xyxy
                crop[top:bottom, left:right] = self._pixels(piece, rng).permute(1, 2, 0)
            layouts.append(pieces)
            targets.append(np.concatenate([self._boxes(piece) for piece in pieces]))
        if self.small:
            # Each pixel becomes a linear mixture, mostly of its own spectrum.
            shares = rng.uniform(*_BLEND, size) * (rng.random(size) < _BLENDED_SHARE)
            channels.lerp_(channels.roll(1, 0), torch.tensor(shares).float().view(-1, 1, 1, 1))
        padded = torch.tensor([0.0, 0, 1, 1, -1]).repeat(size, max(1, *map(len, targets)), 1)
        for row, target in zip(padded, targets, strict=True):
            row[: len(target)] = torch.from_numpy(target)
        return Batch(channels.permute(0, 3, 1, 2), padded[..., :4], padded[..., 4].long(), layouts)

    def _place(
        self,
        xyxy: tuple[int, int, int, int],
        rng: np.random.Generator,
        hard_negatives: Sequence[HardNegative],
    ) -> Piece:
        zoom = _ZOOM ** rng.uniform(-1, _ZOOM_OUT_POWER) * _STRETCH ** rng.uniform(-1, 1, size=2)
        axes = np.diag(self.span / self.window * zoom * rng.choice([-1, 1], size=2))
        angle = math.radians(
            90 * rng.integers(2) + _TILT_DEGREES * rng.uniform(-1, 1) * rng.integers(2)
        )
        axes = axes @ [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
        reach = np.subtract(xyxy[2:], xyxy[:2]) / 2 @ np.abs(axes)

        draw = rng.random()
        if draw < _OBJECT_SHARE:
            scene, box = self.objects[self.object_odds.searchsorted(rng.random())]
            centre = (box[:2] + box[2:]) / 2
        elif draw < _OBJECT_SHARE + _HARD_NEGATIVE_SHARE and hard_negatives:
            scene, *place = hard_negatives[int(rng.integers(len(hard_negatives)))]
            centre = np.array(place)
        else:
            scene = int(rng.choice(len(self.scenes), p=self.shares))
            centre = rng.random(2) * self.scenes[scene].shape[::-1]
        centre = centre + 0.75 * reach * rng.uniform(-1, 1, size=2)
        # Keep within the scene or, if that is the smaller, keep the scene within the piece.
        limits = np.sort([reach, self.scenes[scene].shape[::-1] - reach], axis=0)
        centre = centre.clip(*limits) + _OVERHANG * reach * rng.uniform(-1, 1, size=2)
        return Piece(xyxy, scene, centre, axes)

    def _pixels(self, piece: Piece, rng: np.random.Generator) -> Tensor:
        left, top, right, bottom = piece.xyxy
        corners = piece.to_scene(np.array([[x, y] for x in (left, right) for y in (top, bottom)]))
        size = np.array(self.scenes[piece.scene].shape[::-1])
        low = (corners.min(axis=0) - 1).clip(0, size - 1).astype(int)
        high = np.maximum((corners.max(axis=0) + 2).clip(0, size).astype(int), low + 1)
        patch = self._read(piece.scene, slice(low[1], high[1]), slice(low[0], high[0]))
        patch = self.light.vary(patch.float(), rng)

        # grid_sample's coordinates run from -1 to 1 across the patch, and across the piece.
        half = np.array([[right - left], [bottom - top]]) / 2
        shift = piece.centre - (low + high) / 2
        affine = torch.from_numpy((np.vstack([half * piece.axes, shift]) * 2 / (high - low)).T)
        shape = [1, 1, bottom - top, right - left]
        grid = functional.affine_grid(affine[None].float(), shape, align_corners=False)
        pixels = functional.grid_sample(patch[None], grid, "bilinear", "border", False)[0]
        beyond = grid[0].abs()
        return pixels.mul_(torch.maximum(beyond[..., 0], beyond[..., 1]) <= 1)

    def _boxes(self, piece: Piece) -> np.ndarray:
        """(n, 5): xyxy in the crop and the label, for the boxes that are visible enough."""
        sample, inverse = self.scenes[piece.scene].sample, np.linalg.inv(piece.axes)
        start, stop = sample.xyxy[:, :2], sample.xyxy[:, 2:]
        middle = np.add(piece.xyxy[:2], piece.xyxy[2:]) / 2
        centres = ((start + stop) / 2 - piece.centre) @ inverse + middle
        # Turning a box's corners would loosen it. Turn the ellipse inside it.
        halves = np.sqrt(((stop - start) / 2) ** 2 @ inverse**2)
        start = np.maximum(centres - halves, piece.xyxy[:2])
        stop = np.minimum(centres + halves, piece.xyxy[2:])
        visible = (stop - start).clip(0).prod(axis=1) > _VISIBLE_SHARE * 4 * halves.prod(axis=1)
        return np.column_stack([start, stop, sample.labels])[visible]

    def _read(self, index: int, rows: slice, cols: slice) -> Tensor:
        scene = self.scenes[index]
        if index not in self._cache:
            bands, channels = self.filter.projection.shape
            pixels = math.prod(scene.shape)
            needed = 2 * pixels * channels
            if pixels * bands > _SCENE_VALUES or self._cached_bytes + needed > _CACHE_BYTES:
                return self._filtered(scene.read(rows, cols))
            self._cache[index] = self._filtered(scene.read(slice(None), slice(None)))
            self._cached_bytes += needed
        return self._cache[index][:, rows, cols]

    def _filtered(self, values: np.ndarray) -> Tensor:
        cubes = torch.from_numpy(values)[None].to(self.filter.mean.device)
        return self.filter(cubes)[0].cpu().half().contiguous()


def _crowding(xyxy: np.ndarray, reach: float) -> np.ndarray:
    """How many boxes, itself included, are centred within `reach` of each."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    return KDTree(centres).query_ball_point(centres, reach, return_length=True)

"""Where the scenes of a batch overlap or touch, an object and its ground count once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cubespot.core.georef import Georef
from cubespot.io.reading import reading
from cubespot.runs.ground import from_degrees, to_degrees, trace

# In pixels: how far apart two parts of one object may lie, and the step that corners snap to.
_NEAR, _SNAP = 0.75, 1 / 8
Feature = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Footprint:
    """The ground that one scene searched."""

    grid: Georef
    cells: shapely.Geometry
    """In (col, row)."""

    @classmethod
    def read(cls, scores: Path) -> "Footprint":
        with reading(scores, "a score map"), rasterio.open(scores) as file:
            valid = np.isfinite(file.read(1)).astype(np.uint8)
            return cls(Georef(file.transform[:6], file.crs.to_wkt()), trace(valid, 1)[0])

    @cached_property
    def degrees(self) -> shapely.Geometry:
        return shapely.make_valid(to_degrees(np.array([self.cells]), self.grid)[0])

    @cached_property
    def pixel(self) -> float:
        """Its side, in degrees."""
        return float(np.sqrt(shapely.area(self.degrees) / self.cells.area))


def new_shares(footprints: Sequence[Footprint]) -> list[float]:
    """The share of each scene that no scene before it covers."""
    outlines = np.array([footprint.degrees for footprint in footprints])
    tree, shares = shapely.STRtree(outlines), []
    for index, outline in enumerate(outlines):
        near = tree.query(outline) if outline else np.empty(0, int)
        covered = shapely.union_all(outlines[near[near < index]])
        shares.append(1 - outline.intersection(covered).area / outline.area if outline else 1)
    return shares


def merge(features: Sequence[Feature], footprints: Sequence[Footprint]) -> list[Feature]:
    """Join the objects of one material that meet across scenes. `footprints` has one for each.

    The first part of each object stands for it, so the order is kept.
    """
    texts = [feature["geometry"] and json.dumps(feature["geometry"]) for feature in features]
    outlines = shapely.from_geojson(np.array(texts, object))
    materials = np.array([feature["properties"]["material"] for feature in features])
    scenes = np.array([id(footprint) for footprint in footprints])
    reach = np.nan_to_num([_NEAR * footprint.pixel for footprint in footprints])
    first, second = shapely.STRtree(outlines).query(outlines, "dwithin", reach)
    same = (materials[first] == materials[second]) & (scenes[first] != scenes[second])
    links = coo_array((np.ones(same.sum()), (first[same], second[same])), (len(features),) * 2)
    groups: dict[int, list[int]] = {}
    for index, group in enumerate(connected_components(links, directed=False)[1]):
        groups.setdefault(group, []).append(index)
    return [
        _joined([features[i] for i in own], outlines[own], [footprints[i] for i in own])
        for own in groups.values()
    ]


def _joined(parts: list[Feature], outlines: np.ndarray, footprints: list[Footprint]) -> Feature:
    """The scene with the largest part decides its own ground; the others add what lies beyond."""
    if len(parts) == 1:
        return parts[0]
    largest = int(np.argmax(shapely.area(outlines)))
    lead, row = footprints[largest], dict(parts[largest]["properties"])
    cells = shapely.make_valid(from_degrees(outlines, lead.grid, lead.cells.centroid))
    cells = shapely.set_precision(cells, _SNAP)
    own = np.array([footprint is lead for footprint in footprints])
    beyond = shapely.union_all(cells[~own])
    beyond = beyond.difference(shapely.clip_by_rect(lead.cells, *beyond.buffer(1).bounds))
    whole = shapely.union_all([*cells[own], beyond]).simplify(0)
    growth = whole.area / cells[largest].area if cells[largest].area else 1
    others = dict.fromkeys(part["properties"]["scene"] for part in parts)
    row["also_in"] = " | ".join(scene for scene in others if scene != row["scene"])
    row["score"] = max(part["properties"]["score"] for part in parts)
    row["area"] = round(row["area"] * growth)
    row["square_metres"] = row["square_metres"] and float(f"{row['square_metres'] * growth:.7g}")
    (outline,) = to_degrees(np.array([whole]), lead.grid)
    return parts[largest] | {"geometry": json.loads(shapely.to_geojson(outline)), "properties": row}

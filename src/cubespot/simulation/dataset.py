"""Make a labelled dataset: the user's spectra in shapes, or the camouflage set."""

import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cubespot.core.errors import MismatchError, OptionError, OutputError
from cubespot.core.files import is_signed
from cubespot.core.options import Options
from cubespot.core.progress import progress
from cubespot.io.cube_options import CubeOptions
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans
from cubespot.io.rasters import write_raster
from cubespot.runs.folder import locked, staged
from cubespot.simulation.camouflage import CLASSES, WAVELENGTHS, camouflage_scene
from cubespot.simulation.sensor import RGB_NM, rgb_response
from cubespot.simulation.shapes import ObjectScene, library_items, place
from cubespot.simulation.textures import Shape

LABEL_FILES = ("val.json", "train.json")
_IMAGE_NAME = re.compile(r"simulated-(train|val)-\d+\.tif")
_VAL_SHARE = 0.2
_SIGNATURE = "Simulated by cubespot."


class SimulateOptions(Options):
    """What to simulate."""

    target: tuple[str, ...] = ()
    """A spectrum as FILE or FILE:NAME, or a whole library. Each is one class. May be repeated."""
    background: tuple[str, ...] = ()
    """Your own cubes to place the objects in: a file, folder or pattern. May be repeated.
    Without any, the backgrounds are simulated farmland."""
    bands: int | None = Field(None, ge=1, le=2000)
    """Simulate the farmland in this many bands, whose centres --wavelengths gives."""
    camouflage: bool = False
    """Make the camouflage set instead: real and fake leaves, blocks and pens."""
    rgb: bool = False
    """Write the very same scenes as a colour camera sees them, as a control."""
    images: int = Field(200, ge=2, le=100_000)
    """How many images. A fifth of them are for validation."""
    size: int = Field(96, ge=48, le=1024)
    """The side of each image, in pixels."""
    objects: int = Field(6, ge=1, le=1000)
    """The number of objects in an image, where they fit."""
    shape: tuple[Shape, ...] = ("rectangle", "ellipse", "triangle")
    """The shapes that the targets take. May be repeated."""
    min_length: float = Field(4, ge=1)
    """The length of the smallest objects, in pixels."""
    max_length: float = Field(16, ge=1)
    """The length of the largest objects, in pixels."""
    target_scale: float | None = Field(None, gt=0)
    """Multiply the spectra by this to reach the background's units, instead of working it out."""
    seed: int = Field(0, ge=0)
    """The same seed gives the same set."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.camouflage == bool(self.target):
            raise ValueError("Give either --target (spectra of your own) or --camouflage.")
        fixed = ("background", "bands", "shape", "min_length", "max_length", "target_scale")
        fields = type(self).model_fields
        for name in fixed if self.camouflage else ():
            if getattr(self, name) != fields[name].default:
                raise ValueError(f"--{name.replace('_', '-')} does not apply to --camouflage.")
        if self.bands and self.background:
            raise ValueError("A --background has its own bands. Leave out --bands.")
        if not self.min_length <= self.max_length <= self.size / 2:
            raise ValueError("--max-length must lie between --min-length and half of --size.")
        return self


@dataclass(frozen=True)
class Simulated:
    """A dataset that has been written."""

    train: Path
    val: Path
    counts: dict[str, int]
    """Boxes in each class, over both splits."""
    bands: int
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Recipe:
    classes: tuple[str, ...]
    bands: int
    wavelengths: np.ndarray | None
    draw: Callable[[str, np.random.Generator], ObjectScene]
    """Makes one image of a split."""
    notes: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()


def simulate(
    out: str | Path,
    *,
    overwrite: bool = False,
    target: str | Path | Sequence[str | Path] = (),
    background: str | Path | Sequence[str | Path] = (),
    bands: int | None = None,
    camouflage: bool = False,
    rgb: bool = False,
    images: int = 200,
    size: int = 96,
    objects: int = 6,
    shape: Shape | Sequence[Shape] = ("rectangle", "ellipse", "triangle"),
    min_length: float = 4,
    max_length: float = 16,
    target_scale: float | None = None,
    seed: int = 0,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> Simulated:
    """Make a labelled dataset: train.json, val.json and images/.

    Parameters
    ----------
    out
        The folder to write in.
    overwrite
        Replace a simulated dataset that is already there.
    target
        Spectra as "FILE" or "FILE:NAME". Each is one class.
    background
        Files, folders or patterns of cubes to place the objects in. By default, simulated farmland.
    bands
        Simulate the farmland in this many bands, whose centres `wavelengths` gives.
    camouflage
        Make the camouflage set, in place of objects of `target`.
    rgb
        Write the very same scenes as a colour camera sees them, as a control.
    images, size, objects
        How many images, their side in pixels, and the objects in each.
    shape, min_length, max_length
        The objects' shapes, and their lengths in pixels.
    target_scale
        Multiplies the spectra to reach the background's units, if they cannot be worked out.
    seed
        The same seed gives the same set.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`, for the backgrounds.

    Returns
    -------
    Simulated
        With the paths `.train` and `.val`.

    Examples
    --------
    >>> cubespot.simulate("fakes", camouflage=True, images=5, size=48).train.name
    'train.json'
    """
    keywords = dict(locals())
    for name in ("target", "background", "shape"):
        given = keywords[name] or ()
        keywords[name] = (str(given),) if isinstance(given, str | Path) else tuple(map(str, given))
    out, chosen = Path(out), SimulateOptions.pick(keywords)
    reading = {name: value for name, value in CubeOptions.pick(keywords) if value is not None}
    if chosen.camouflage and reading:
        raise OptionError(f"--{min(reading).replace('_', '-')} does not apply to --camouflage.")
    recipe = _camouflage(chosen) if chosen.camouflage else _library(chosen, reading)
    if chosen.rgb:
        recipe = _in_rgb(recipe)
    _check_space(out, chosen.images * chosen.size**2 * recipe.bands * 4)
    return _write(out, recipe, chosen, overwrite)


def _write(out: Path, recipe: _Recipe, chosen: SimulateOptions, overwrite: bool) -> Simulated:
    held_out = max(1, round(chosen.images * _VAL_SHARE))
    names = {
        split: [f"images/simulated-{split}-{number:04}.tif" for number in range(1, count + 1)]
        for split, count in (("train", chosen.images - held_out), ("val", held_out))
    }
    written = [*names["train"], *names["val"], *LABEL_FILES]
    counts = np.zeros(len(recipe.classes), int)
    with (
        locked(out),
        staged(
            out, written, earlier=_earlier(out), overwrite=overwrite, inputs=recipe.inputs
        ) as stage,
        progress("Simulating", chosen.images) as advance,
    ):
        (stage / "images").mkdir()
        for stream, (split, files) in enumerate(names.items()):
            document = _empty_coco(recipe, chosen)
            for number, name in enumerate(files):
                scene = recipe.draw(split, np.random.default_rng([chosen.seed, stream, number]))
                layers = scene.values.transpose(2, 0, 1)
                write_raster(stage / name, layers, georef=None, wavelengths=recipe.wavelengths)
                _add_image(document, name, scene)
                counts += np.bincount(scene.labels, minlength=len(counts))
                advance(1)
            if not document["annotations"]:
                raise MismatchError(
                    f"No object fits in the {split} images. Lower --max-length, or give "
                    "backgrounds with more valid pixels."
                )
            (stage / f"{split}.json").write_text(json.dumps(document) + "\n")
    totals = dict(zip(recipe.classes, counts.tolist(), strict=True))
    return Simulated(out / "train.json", out / "val.json", totals, recipe.bands, recipe.notes)


def _earlier(out: Path) -> list[str]:
    """The files of a set that was simulated there before."""
    images = [path.name for path in (out / "images").glob("*") if _IMAGE_NAME.fullmatch(path.name)]
    labels = [name for name in LABEL_FILES if is_signed(out / name, _SIGNATURE.encode())]
    return [*labels, *(f"images/{name}" for name in images)]


def _camouflage(options: SimulateOptions) -> _Recipe:
    def draw(split: str, rng: np.random.Generator) -> ObjectScene:
        return camouflage_scene(options.size, options.objects, rng)

    return _Recipe(CLASSES, len(WAVELENGTHS), WAVELENGTHS, draw)


def _library(options: SimulateOptions, cube_options: dict[str, Any]) -> _Recipe:
    from cubespot.io.spectra import read_targets
    from cubespot.simulation.backgrounds import Lookalikes, open_backgrounds
    from cubespot.spectral.reconcile import reconcile

    spectra = [spectrum for target in options.target for spectrum in read_targets(target)]
    backgrounds = open_backgrounds(options.background, options.size, options.bands, cube_options)
    cube, pixels = backgrounds.cube, backgrounds.pixels
    matched = reconcile(spectra, cube, pixels, target_scale=options.target_scale)
    lookalikes = Lookalikes(matched.values, pixels)
    others, kept = pixels[~lookalikes.find(pixels)], lookalikes.bands
    # A model finds its bands in a cube by wavelength, so those with no spectrum can be left out.
    written = kept if cube.wavelengths is not None else np.ones_like(kept)
    classes = tuple(dict.fromkeys(matched.names))
    class_of = np.array([classes.index(name) for name in matched.names])

    def draw(split: str, rng: np.random.Generator) -> ObjectScene:
        items = library_items(
            matched.values,
            others,
            count=options.objects,
            shapes=options.shape,
            lengths=(options.min_length, options.max_length),
            rng=rng,
        )
        patch = backgrounds.patch(split, rng)
        patch = lookalikes.blanked(patch) if options.background else patch
        scene = place(patch, items, rng, noise=backgrounds.noise)
        values = np.where(kept, backgrounds.expose(scene.values, rng), np.nan)[..., written]
        return ObjectScene(values, scene.xyxy, class_of[scene.labels])

    notes = [*backgrounds.notes, *matched.notes]
    if options.background:
        notes.append("Background pixels that already look like a target are blanked out.")
    for name in np.array(matched.names)[lookalikes.common]:
        notes.append(f"Much of the background looks like '{name}': expect a poor model of it.")
    if not kept.all():
        notes.append(f"The images hold the {kept.sum()} of {kept.size} bands that all inputs have.")
    files = (*backgrounds.files, *(s.path for s in spectra if s.path is not None))
    wavelengths = None if cube.wavelengths is None else cube.wavelengths[written]
    return _Recipe(
        classes, int(written.sum()), wavelengths, draw, tuple(dict.fromkeys(notes)), files
    )


def _in_rgb(recipe: _Recipe) -> _Recipe:
    nm = recipe.wavelengths
    if nm is None or np.abs(nm[:, None] - RGB_NM).min(axis=0).max() > 60:
        raise OptionError("--rgb needs bands with wavelengths near 460, 540 and 610 nm.")
    response = rgb_response(nm).astype(np.float32)

    def draw(split: str, rng: np.random.Generator) -> ObjectScene:
        scene = recipe.draw(split, rng)
        return replace(scene, values=scene.values @ response)

    return replace(recipe, bands=3, wavelengths=np.array(RGB_NM), draw=draw)


def _check_space(out: Path, needed: int) -> None:
    free = shutil.disk_usage(next(p for p in (out, *out.absolute().parents) if p.exists())).free
    if needed > free:
        raise OutputError(
            f"The set would take {needed / 1e9:,.1f} GB, but {out} has {free / 1e9:,.1f} GB free. "
            "Lower --images or --size."
        )


def _empty_coco(recipe: _Recipe, options: SimulateOptions) -> dict[str, Any]:
    about = {"description": _SIGNATURE, "options": options.model_dump(mode="json")}
    return {
        "info": about | {"notes": recipe.notes},
        "categories": [{"id": n, "name": name} for n, name in enumerate(recipe.classes, start=1)],
        "images": [],
        "annotations": [],
    }


def _add_image(document: dict[str, Any], name: str, scene: ObjectScene) -> None:
    image, (rows, cols, _) = len(document["images"]) + 1, scene.values.shape
    document["images"].append({"id": image, "file_name": name, "width": cols, "height": rows})
    for (left, top, right, bottom), label in zip(scene.xyxy.tolist(), scene.labels, strict=True):
        document["annotations"].append(
            {
                "id": len(document["annotations"]) + 1,
                "image_id": image,
                "category_id": int(label) + 1,
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "iscrowd": 0,
            }
        )

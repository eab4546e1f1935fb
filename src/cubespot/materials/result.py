"""What `detect` returns: scores that can be saved and shown."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cubespot.io.cubes.memory import like_input
from cubespot.io.opening import Image
from cubespot.materials.scores import Scores

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Result(Scores):
    """The score maps of a search, and the objects in them.

    Attributes
    ----------
    scores
        (rows, cols) float32, or (rows, cols, materials) for several. Higher is more target-like;
        NaN is no data. `numpy.asarray(result)` gives the same.
    mask
        (rows, cols) integers: 0, or the number (from 1) of the material listed there.
    names, thresholds
        One for each material.
    background
        The `Background` that the scores are relative to.
    notes
        One line for each decision made on the input.

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
    >>> cube[5:7, 10:13] = paint = np.linspace(0.1, 0.6, 8)
    >>> result = cubespot.detect(cube, paint)
    >>> result.scores.shape, int(result.mask.sum())
    ((40, 50), 6)
    """

    template: "xarray.DataArray | None" = None
    """The DataArray that was searched, if it was one."""

    def to_xarray(self) -> "xarray.DataArray":
        """The scores as a DataArray, with the coordinates of the input if it was one."""
        import xarray

        source = self.template
        if source is None:
            source = xarray.DataArray(self.maps[0][..., None], dims=("y", "x", "band"))
        return like_input(self.scores, source, list(self.names))

    def save(
        self,
        out: str | PathLike[str],
        *,
        overwrite: bool = False,
        report: bool = True,
        format: Literal["tif", "envi"] = "tif",
        truth: Image | None = None,
        save_mask: bool = False,
        save_coco: bool = False,
        save_suppressed: bool = False,
        save_background: bool = False,
    ) -> Path:
        """Write the files of docs/outputs.md: all of them, or none.

        Parameters
        ----------
        out
            The folder.
        overwrite
            Replace an earlier result in it.
        report
            Write report.html and overview.png.
        format
            Write rasters as GeoTIFF or as ENVI.
        truth
            A mask that is non-zero on the target, to measure the result against.
        save_mask, save_coco, save_suppressed, save_background
            Also write mask.tif, boxes.json, suppressed.tif or background.npz.

        Returns
        -------
        pathlib.Path
            The folder.

        Examples
        --------
        >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
        >>> folder = cubespot.detect(cube, method="rx").save("odd", report=False)
        >>> (folder / "scores.tif").exists()
        True
        """
        keywords = dict(locals())
        from cubespot.materials.saving import SaveOptions, save_scores

        return save_scores(self, Path(out), SaveOptions.pick(keywords))

    def _repr_html_(self) -> str:
        from cubespot.materials.page import result_page
        from cubespot.report.page import framed, render

        return framed(render(result_page(self)))

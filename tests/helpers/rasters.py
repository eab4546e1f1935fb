"""Write GeoTIFFs without cubespot."""

import rasterio

GRID = (30.0, 0.0, 500000.0, 0.0, -30.0, 4000000.0)


def raster(path, values, *, grid=GRID, crs="EPSG:32633", names=(), tags=None, **options):
    """Save (rows, cols, bands) values, and give the path. `tags` are by band; 0 is the file."""
    rows, cols, count = values.shape
    options = {"driver": "GTiff", "crs": crs, "transform": rasterio.Affine(*grid), **options}
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", width=cols, height=rows, count=count, dtype=values.dtype, **options
    ) as file:
        file.write(values.transpose(2, 0, 1))
        if names:
            file.descriptions = names
        for band, items in (tags or {}).items():
            file.update_tags(band, **items)
    return path

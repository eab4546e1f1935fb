"""From counts or radiance to reflectance, by references or by surfaces that are known."""

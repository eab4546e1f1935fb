"""Find a material: detectors, thresholds, regions, metrics and the result."""

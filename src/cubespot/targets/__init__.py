"""Find a material: detectors, thresholds and metrics."""

"""One module for each family of detectors, and the registry of their names."""

"""Find objects: train, validate, export and run the box detector."""

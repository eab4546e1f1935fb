"""One module for each format of cube."""

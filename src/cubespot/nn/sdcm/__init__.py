"""SDCM (arXiv 2512.18245), one module per named block. `description` needs no torch."""

"""SDCM (arXiv 2512.18245), one module for each named block."""

"""Background suppression by a denoising diffusion model (Remote Sensing 18(1):64, 2026).

`paper` is the method as published and `practical` the one to use. Equation numbers are the paper's.
"""

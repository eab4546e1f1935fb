"""Run a torch model on NumPy tiles."""

import numpy as np
import torch

from cubespot.objects.model.sdcm import Sdcm


class TorchRunner:
    """What the predictor calls for a torch model."""

    def __init__(self, model: Sdcm) -> None:
        self.model = model.eval()

    def __call__(self, tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with torch.inference_mode():
            xyxy, scores = self.model(self._batch(tile))
        return xyxy[0].cpu().numpy(), scores[0].cpu().numpy()

    def band_importance(self, tile: np.ndarray) -> np.ndarray:
        """(bands,): the summed size of the scores' gradient, per standard deviation of a band."""
        cubes = self._batch(tile).requires_grad_()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(self.model(cubes)[1].square().sum(), cubes)
        return (gradient.abs().sum(dim=(0, 1, 2)) * self.model.filter.deviation).cpu().numpy()

    def _batch(self, tile: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(tile)[None].to(self.model.filter.mean.device)

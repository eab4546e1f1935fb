from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from squares import TINY, write_set

from cubespot.objects.description import Architecture, Description
from cubespot.objects.predictor import Model
from cubespot.objects.training.options import PRESETS


@pytest.fixture
def tiny(monkeypatch):
    """Make the default preset a model that trains in seconds; returns options to train it with."""
    monkeypatch.setitem(PRESETS, "default", replace(PRESETS["default"], architecture=TINY))
    return {"pretrained": False, "crop": 64, "batch_size": 4}


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """A folder with train.json and val.json."""
    folder = tmp_path_factory.mktemp("squares")
    write_set(folder, "train", count=8, seed=0)
    write_set(folder, "val", count=3, seed=1)
    return folder


class BlobRunner:
    """A stand-in network: a blob brighter than 1 in band k is class k, and scores value - 1."""

    def __call__(self, tile):
        xyxy, scores = [], []
        for label in range(2):
            for rows, cols in ndimage.find_objects(ndimage.label(tile[..., label] > 1)[0]):
                xyxy.append([cols.start, rows.start, cols.stop, rows.stop])
                scores.append(np.eye(2)[label] * (tile[rows, cols, label].max() - 1))
        return np.float32(xyxy).reshape(-1, 4), np.float32(scores).reshape(-1, 2)

    def band_importance(self, tile):
        return np.array([1, 0.5, 0, 0, 0])


@pytest.fixture
def blob_model(tmp_path, monkeypatch):
    """Returns a function of class names that gives the path of a model that finds blobs."""

    def make(classes=("boat", "buoy")):
        description = Description(
            architecture=Architecture(), classes=classes, bands=5, window=64, span=64, min_score=0.5
        )
        for workflow in ("predict", "validate"):
            monkeypatch.setattr(
                f"cubespot.objects.{workflow}.load_model",
                lambda path, device="cpu": Model(description, BlobRunner()),
            )
        (tmp_path / "model.safetensors").touch()
        return tmp_path / "model.safetensors"

    return make

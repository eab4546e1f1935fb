from dataclasses import replace

import pytest
from objects.squares import TINY, write_set

from cubespot.training.options import PRESETS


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

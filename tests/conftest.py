import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

pytest_plugins = ["painted_field"]

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real scenes, box datasets and format samples."""
    folder = os.environ.get("CUBESPOT_DATA")
    if not folder:
        pytest.skip("needs real data: set CUBESPOT_DATA")
    return Path(folder).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys):
    """Run the command in this process: `code, out, err = cli("info", path)`."""
    from cubespot.cli import main

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return run

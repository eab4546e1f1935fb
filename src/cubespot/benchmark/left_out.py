"""`auto` as it would be had a scene never been seen, so that its figures there can be trusted."""

from functools import cache
from importlib.resources import files

import numpy as np

from cubespot.materials.detectors.auto.detector import Auto
from cubespot.materials.detectors.auto.network import Network, shipped_network


class LeftOut(Auto):
    """With the network that was fitted without one scene, its labels and its pixels."""

    scene: str

    def network(self) -> Network:
        return _networks().get(self.scene) or shipped_network()


@cache
def _networks() -> dict[str, Network]:
    with files(__package__).joinpath("left_out.npz").open("rb") as file:
        arrays = np.load(file)
        scenes = {name.partition("/")[0] for name in arrays}
        return {scene: Network.of(arrays, f"{scene}/") for scene in scenes}

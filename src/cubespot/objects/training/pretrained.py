"""Start the encoders from timm's weights."""

import logging
from typing import Any

from cubespot.core.errors import OptionError, ReadError
from cubespot.objects.model.encoder import make_encoder
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.training.options import PRESETS, TrainOptions


def load_pretrained(model: Sdcm, options: TrainOptions) -> None:
    """Load the same weights, by name or from a local file, into each stream's encoder."""
    name, file = options.encoder or PRESETS[options.preset].weights, options.encoder_weights
    loading: dict[str, Any] = {"pretrained": True}
    if file is not None:
        if file.suffix != ".safetensors" or not file.is_file():
            raise ReadError(f"{file} is not a .safetensors file. Give timm's model.safetensors.")
        loading["pretrained_cfg_overlay"] = {"file": str(file)}
    # timm warns about the classifier's weights, which an encoder has no use for.
    timm_log = logging.getLogger("timm")
    level = timm_log.level
    timm_log.setLevel(logging.ERROR)
    try:
        strides = model.description.architecture.strides
        trained = make_encoder(name, model.filter.streams[0], strides, **loading)
    except OptionError:
        raise
    except Exception as error:  # timm, the hub and its HTTP client share no error class
        if file is not None:
            raise ReadError(
                f"{file} does not hold weights for {name}. Name their model with --encoder."
            ) from error
        raise ReadError(
            f"Cannot download the encoder weights {name} ({type(error).__name__}). Check the "
            "network, give a local copy with --encoder-weights FILE, or train from scratch with "
            "--no-pretrained (pretrained=False)."
        ) from error
    finally:
        timm_log.setLevel(level)
    for encoder in model.network.encoders:
        encoder.load_state_dict(trained.state_dict())

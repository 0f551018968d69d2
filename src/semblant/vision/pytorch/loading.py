"""Load a `transformers` checkpoint on a device."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from semblant.errors import ModelError
from semblant.progress import log_duration
from semblant.vision.pytorch.checkpoint_files import CheckpointConfig
from semblant.vision.pytorch.runtime import find_device, get_dtype
from semblant.vision.pytorch.towers import ClipTower, PictureTower, SiglipTower, TextTower

_SIGLIP_PIXEL_MEAN = [0.5] * 3
_SIGLIP_PIXEL_STD = [0.5] * 3

_logger = logging.getLogger(__name__)


def load_default_picture_tower(directory: Path, device: str) -> PictureTower:
    """Load the picture tower of the default model from the weights in `directory`.

    It needs no config.json, because it has SigLIP's default configuration.
    """
    with _import_transformers(directory) as transformers:
        config = transformers.SiglipVisionConfig()
        vision_model = _load_model(transformers.SiglipVisionModel, directory, device, config=config)
        return SiglipTower(vision_model, _SIGLIP_PIXEL_MEAN, _SIGLIP_PIXEL_STD, resample=2)


def load_checkpoint_towers(
    directory: Path, config: CheckpointConfig, device: str
) -> tuple[PictureTower, TextTower]:
    """Load both towers of the SigLIP or CLIP checkpoint in `directory` on `device`."""
    with _import_transformers(directory) as transformers:
        preprocessor_config = json.loads((directory / "preprocessor_config.json").read_bytes())
        mean = preprocessor_config["image_mean"]
        std = preprocessor_config["image_std"]
        resample = preprocessor_config.get("resample", 3)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            directory, local_files_only=True, trust_remote_code=False
        )
        if config.model_type == "siglip":
            model = _load_model(transformers.SiglipModel, directory, device)
            return SiglipTower(model.vision_model, mean, std, resample), TextTower(model, tokenizer)
        model = _load_model(transformers.CLIPModel, directory, device)
        picture_tower = ClipTower(model.vision_model, mean, std, resample)
        picture_tower.projection = model.visual_projection
        return picture_tower, TextTower(model, tokenizer)


def _load_model(model_class: Any, directory: Path, device_name: str, **options: Any) -> Any:
    """Return `model_class.from_pretrained(directory, **options)`, on a device for inference.

    Raise ModelError if the checkpoint lacks one of its tensors.
    """
    device = find_device(device_name)
    with log_duration(_logger, f"Loading {str(directory)!r} on {device}"):
        model, loading_info = model_class.from_pretrained(
            directory,
            dtype=get_dtype(device),
            local_files_only=True,
            output_loading_info=True,
            **options,
        )
        if missing_keys := loading_info["missing_keys"]:  # they would be initialized randomly
            raise ModelError(f"The model in {directory} lacks {min(missing_keys)}.")
        return model.eval().requires_grad_(False).to(device)


@contextmanager
def _import_transformers(directory: Path) -> Iterator[Any]:
    """Yield `transformers` with its telemetry, warnings and progress bars disabled.

    An exception in the block becomes a ModelError that names `directory`.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        yield transformers
    except ModelError:
        raise
    except Exception as error:  # the errors for an invalid file have no narrower base class
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Cannot load the model in {directory}: {type(error).__name__}: {cause}"
        ) from error

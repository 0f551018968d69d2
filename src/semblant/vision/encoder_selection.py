"""Select an encoder from a model name and a device, without loading the model."""

import os
import re
from collections.abc import Sequence

from semblant.encoding import Space
from semblant.errors import InputError
from semblant.vision.encoder import TRANSFORMERS_PREPROCESSING, Encoder
from semblant.vision.siglip import SiglipEncoder


def validate_model_options(model: object, device: object) -> str | None:
    """Return the name under which a library records `model`, or None if `model` is None.

    The name is the real path of a directory, or a repository on Hugging Face. Raise InputError
    if `model` or `device` is invalid.
    """
    if not re.fullmatch(r"cpu|torch-cpu|mps|cuda(:\d{1,3})?", str(device or "cpu")):
        raise InputError(f"The device is cpu, cuda, cuda:N, mps or torch-cpu, and not {device!r}.")
    if model is None:
        return None
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else ""
    directory = os.path.expanduser(name)
    if os.path.isdir(directory):
        return os.path.realpath(directory)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(
            f"{model!r} is neither a directory nor a name on Hugging Face, such as "
            f"{SiglipEncoder.space.model}."
        )
    return name


def select_encoder(
    model: str | None, device: str | None, recorded_spaces: Sequence[Space] = ()
) -> Encoder:
    """Return the encoder for `model`, a result of `validate_model_options`.

    If `model` is None, use the first supported of `recorded_spaces`, or else the default model. A
    model from the hub that is in `recorded_spaces` keeps its recorded revision. The default model
    always gets a CPU encoder, whatever `device` is.
    """
    supported_spaces = [
        space
        for space in recorded_spaces
        if space == SiglipEncoder.space or space.preprocessing == TRANSFORMERS_PREPROCESSING
    ]
    space = next((space for space in supported_spaces if is_space_of_model(space, model)), None)
    name = space.model if space else model
    if name is None or is_space_of_model(SiglipEncoder.space, name):
        return SiglipEncoder()  # only `index` runs it on another device
    from semblant.vision.pytorch import TransformersEncoder

    return TransformersEncoder(name, device or "cpu", None if os.path.isabs(name) else space)


def is_space_of_model(space: Space, model: str | None) -> bool:
    """Return whether `space` belongs to `model`. None matches every space."""
    if model is None or os.path.isabs(model):
        return model in (None, space.model)
    return model.lower() == space.model.lower()  # names on the hub are case-insensitive

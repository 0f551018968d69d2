"""Select the draft variants of the default models, for `index --fast`."""

from semblant.errors import InputError
from semblant.vision.detr import DetrDetector
from semblant.vision.model_pair import ModelPair
from semblant.vision.siglip import SiglipEncoder


def create_draft_models(models: ModelPair) -> ModelPair:
    """Return `models` with each default one as its draft. Raise InputError if there is none."""
    from semblant.vision.siglip.draft_encoder import DraftSiglipEncoder

    encoder, detector = models
    if not is_default_model(encoder) and not is_default_model(detector):
        raise InputError("`fast=True` needs the default encoder or the default detector.")
    return ModelPair(
        DraftSiglipEncoder() if is_default_model(encoder) else encoder,
        DetrDetector(is_draft=True) if is_default_model(detector) else detector,
    )


def is_draft_model(model: object) -> bool:
    """Return whether the encoder or detector `model` approximates a default one on the CPU."""
    return isinstance(model, SiglipEncoder | DetrDetector) and model.is_draft


def is_default_model(model: object) -> bool:
    """Return whether `model` is the default encoder or detector, at its full quality."""
    return type(model) in (SiglipEncoder, DetrDetector) and not is_draft_model(model)

"""Provide the encoder of `index --fast`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from semblant.encoding import Encoding
from semblant.progress import OnProgress
from semblant.vision.hub.model_cache import BuildStep, CachedModel
from semblant.vision.onnx.runtime import OnnxSession, open_onnx_session
from semblant.vision.siglip import SiglipEncoder, checkpoint
from semblant.vision.siglip.inputs import extract_patches
from semblant.vision.siglip.models import POOLING_HEAD_FILE_NAME, encode_tokens

if TYPE_CHECKING:
    from PIL.Image import Image


class DraftSiglipEncoder(SiglipEncoder):
    """The default encoder, except that `encode_picture` approximates it in about half the time."""

    is_draft = True

    def __init__(self) -> None:
        super().__init__()
        self._draft_cache = CachedModel(checkpoint.SIGLIP_MODEL, 4, _import_build_steps, "draft")

    def prepare(self, progress: OnProgress) -> None:
        """Also build the draft tower, unless it is cached."""
        super().prepare(progress)
        self._draft_cache.ensure_built(progress)

    def encode_picture(self, image: "Image") -> Encoding:
        from semblant.vision.siglip.token_merging import DraftTower

        tower = self._draft_cache.load_component(DraftTower.load_for_bulk)
        tokens, cosines = tower.run_stages(extract_patches(image))
        return encode_tokens(self.cache.load_component(_load_pooling_head), tokens, cosines)


def _load_pooling_head(directory: Path) -> OnnxSession:
    return open_onnx_session(directory / POOLING_HEAD_FILE_NAME, bulk=True)


def _import_build_steps() -> Sequence[BuildStep]:
    """Return the build steps. They are imported only for a build, because `onnx` loads slowly."""
    from semblant.vision.siglip.build import DRAFT_BUILD_STEPS

    return DRAFT_BUILD_STEPS

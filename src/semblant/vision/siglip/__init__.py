"""Provide the default encoder, SigLIP 2 in int8."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from semblant.encoding import Encoding, Space
from semblant.progress import OnProgress
from semblant.vision.encoder import Baselines, EncodedText
from semblant.vision.hub.model_cache import BuildStep, CachedModel
from semblant.vision.siglip import checkpoint

if TYPE_CHECKING:
    from PIL.Image import Image

    from semblant.common.arrays import Floats

_MAX_CACHED_TEXTS = 64


class SiglipEncoder:
    """An `Encoder` that runs on ONNX Runtime, and loads each tower on first use."""

    space = Space(
        checkpoint.SIGLIP_MODEL.repository,
        checkpoint.SIGLIP_MODEL.revision,
        "sRGB on white, squeezed to 224 px; Ward regions",  # stored in libraries: do not reword
        checkpoint.SIGLIP_HIDDEN_SIZE,
        checkpoint.REGION_COUNT,
    )
    side = checkpoint.SIGLIP_SIDE_PIXELS
    is_draft = False

    def __init__(self) -> None:
        self.cache = CachedModel(checkpoint.SIGLIP_MODEL, 3, _import_build_steps)
        # Another page of hits, or the same search without its cut-off, needs the same texts.
        self._encode_text_cached: Callable[[str], EncodedText]
        self._encode_text_cached = lru_cache(_MAX_CACHED_TEXTS)(partial(_encode_text, self.cache))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), ()  # another machine has its own cache

    def prepare(self, progress: OnProgress) -> None:
        """Download the weights and build the int8 graphs, unless cached. Nothing is loaded."""
        self.cache.ensure_built(progress)

    def encode_picture(self, image: "Image") -> Encoding:
        from semblant.vision.siglip.models import PictureModel

        return self.cache.load_component(PictureModel.load_for_bulk).encode_picture(image)

    def encode_example(self, image: "Image") -> "Floats":
        from semblant.vision.siglip.models import PictureModel

        model = self.cache.load_component(PictureModel.load_for_query)
        return model.compute_global_embedding(image)

    def encode_example_regions(self, image: "Image") -> Encoding:
        """Return what `encode_picture` does, with the low latency that a query needs."""
        from semblant.vision.siglip.models import PictureModel

        return self.cache.load_component(PictureModel.load_for_query).encode_picture(image)

    def encode_patches(self, image: "Image", *, bulk: bool) -> "Floats":
        from semblant.vision.siglip.models import PictureModel

        load = PictureModel.load_for_bulk if bulk else PictureModel.load_for_query
        return self.cache.load_component(load).encode_patches(image)

    def encode_text(self, text: str) -> EncodedText:
        """Return the embedding of `text`. Recent texts are cached, and the vector is a copy."""
        encoded_text = self._encode_text_cached(text)
        return encoded_text._replace(vector=encoded_text.vector.copy())

    def fork_text_encoder(self, text: str) -> None:
        """Move `encode_text` to a child process, which starts with `text`, if the model is built.

        The process must have only one thread.
        """
        import numpy  # noqa: F401  # both processes need it, so it is imported before the fork

        from semblant.common.forked_function import ForkedFunction

        if self.cache.is_built():
            encode_text = lru_cache(_MAX_CACHED_TEXTS)(
                partial(_encode_text, self.cache, are_cores_busy=True)
            )
            with suppress(OSError):  # such as a limit on the number of processes
                self._encode_text_cached = ForkedFunction(encode_text, text)

    def baselines(self) -> Baselines:
        """Return the mean query vectors that were measured when the model was built."""
        return self.cache.load_component(_load_baselines)


def _encode_text(cache: CachedModel, text: str, *, are_cores_busy: bool = False) -> EncodedText:
    """Run the text tower of `cache` on `text`, loading the tower on first use."""
    from semblant.vision.siglip.models import TextModel

    load = TextModel.load_for_busy_cores if are_cores_busy else TextModel.load_for_query
    return cache.load_component(load).encode_text(text)


def _load_baselines(directory: Path) -> Baselines:
    import numpy as np

    return Baselines(*np.load(directory / checkpoint.BASELINES_FILE_NAME))


def _import_build_steps() -> Sequence[BuildStep]:
    """Return the build steps. They are imported only for a build, because `onnx` loads slowly."""
    from semblant.vision.siglip.build import SIGLIP_BUILD_STEPS

    return SIGLIP_BUILD_STEPS

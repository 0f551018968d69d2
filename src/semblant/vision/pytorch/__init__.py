"""Run other checkpoints, and run models on GPUs, with PyTorch. This needs the `torch` extra."""

import os
import threading
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Generic, TypeVar

from semblant.common.paths import get_cache_directory
from semblant.encoding import Encoding, Space
from semblant.errors import ModelError, format_install_command
from semblant.progress import OnProgress, ignore_progress
from semblant.vision.encoder import TRANSFORMERS_PREPROCESSING, Baselines, EncodedText
from semblant.vision.pytorch.checkpoint_files import CheckpointFiles
from semblant.vision.siglip.checkpoint import REGION_COUNT

if TYPE_CHECKING:
    from PIL.Image import Image

    from semblant.common.arrays import Floats
    from semblant.vision.pytorch.towers import PictureTower, TextTower

LoadedValue = TypeVar("LoadedValue")


class _LazyLoader(Generic[LoadedValue]):
    """A thread-safe callable that returns the result of `load`, which it computes only once."""

    def __init__(self, load: Callable[[], LoadedValue]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._values: list[LoadedValue] = []  # empty until loaded

    def __call__(self) -> LoadedValue:
        with self._lock:
            if not self._values:
                self._values.append(self._load())
            return self._values[0]


class TransformersEncoder:
    """An `Encoder` for a SigLIP or CLIP `model`: a name on the hub, or an absolute directory."""

    def __init__(
        self, model: str, device: str = "cpu", recorded_space: Space | None = None
    ) -> None:
        """Use the revision of `recorded_space`, if any. A directory's revision is its digest."""
        self.device = device
        self._model = model
        self._recorded_space = recorded_space
        self._files = CheckpointFiles(model, recorded_space.revision if recorded_space else None)
        self._get_towers = _LazyLoader(lambda: self.load_towers(device))
        self._get_baselines = _LazyLoader(self._load_baselines)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle the model name and its space, with the CPU as the device."""
        # A worker process receives its device separately.
        return TransformersEncoder, (self._model, "cpu", self.space)

    @cached_property
    def space(self) -> Space:
        """The recorded space, or else the checkpoint's, which may download its config.json."""
        if self._recorded_space:
            return self._recorded_space
        require_torch_extra()
        files = self._files
        return Space(
            self._model,
            files.revision,
            TRANSFORMERS_PREPROCESSING,
            files.config.dimensions,
            REGION_COUNT,
        )

    @property
    def side(self) -> int:
        return self._files.config.side

    def prepare(self, progress: OnProgress) -> None:
        """Download any missing files of the checkpoint. The towers are loaded on first use."""
        require_torch_extra()
        self._files.fetch_all_files(progress)

    def encode_picture(self, image: "Image") -> Encoding:
        return self._get_towers()[0].encode_picture(image)

    def encode_example(self, image: "Image") -> "Floats":
        return self._get_towers()[0].compute_global_embedding(image)

    def encode_patches(self, image: "Image", *, bulk: bool) -> "Floats":
        return self._get_towers()[0].encode_patches(image, bulk)

    def encode_text(self, text: str) -> EncodedText:
        return self._get_towers()[1].encode_text(text)

    def baselines(self) -> Baselines:
        """Return the mean query vectors, which are measured once and then cached on disk."""
        return self._get_baselines()

    def load_towers(self, device: str) -> tuple["PictureTower", "TextTower"]:
        """Load both towers on `device`. Raise ModelError if a local model has changed."""
        require_torch_extra()
        from semblant.vision.pytorch.loading import load_checkpoint_towers

        revision = self.space.revision
        directory = self._files.fetch_all_files(ignore_progress)
        towers = load_checkpoint_towers(directory, self._files.config, device)
        if os.path.isabs(self._model) and CheckpointFiles(self._model, None).revision != revision:
            raise ModelError(
                f"The model in {self._model} changed while it was in use. Start again."
            )
        return towers

    def _load_baselines(self) -> Baselines:
        """Return the baselines from the cache directory, measuring them first if necessary."""
        from semblant.common.array_file import map_arrays, write_arrays
        from semblant.vision.baselines import measure_baselines

        path = get_cache_directory() / "baselines" / self.space.revision
        if not path.exists():
            baselines = measure_baselines(self.encode_text, self.encode_example, self.side)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_arrays(path, baselines._asdict())
        return Baselines(**map_arrays(path))


def has_torch_extra() -> bool:
    """Return whether the packages of the `torch` extra are installed, without importing them."""
    return all(map(find_spec, ("torch", "torchvision", "transformers")))


def require_torch_extra() -> None:
    """Raise a ModelError that says how to install the `torch` extra, if it is missing."""
    if not has_torch_extra():
        raise ModelError(
            "Other models and devices need PyTorch and transformers. Install the torch extra: "
            f"{format_install_command('torch')}"
        )

"""Manage a model in the user's cache directory."""

import logging
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

from semblant.common.paths import get_cache_directory, get_checkpoint_directory
from semblant.errors import ModelError
from semblant.progress import OnProgress, Progress, log_duration
from semblant.vision.hub.published_model import PublishedModel

ModelComponent = TypeVar("ModelComponent")
BuildStep = Callable[[Path, Path], None]
"""Reads the directory of published files, and writes built files to the second directory."""

_logger = logging.getLogger(__name__)


class CachedModel:
    """A model that is downloaded and built once, and whose components are loaded on demand."""

    def __init__(
        self,
        model: PublishedModel,
        build_version: int,
        get_build_steps: Callable[[], Sequence[BuildStep]],
        build_name: str = "int8",
    ) -> None:
        """Increment `build_version` whenever the built files change.

        Builds with different values of `build_name` share the published files.
        """
        self._model = model
        self._get_build_steps = get_build_steps
        self._model_directory = get_cache_directory() / f"{model.name}-{model.revision[:12]}"
        self.build_directory = self._model_directory / f"{build_name}-{build_version}"
        self._load_lock = threading.Lock()
        self._components: dict[object, object] = {}  # by the function that loaded each

    def is_built(self) -> bool:
        return self.build_directory.is_dir()

    def ensure_built(self, progress: OnProgress) -> None:
        """Download and build the model under a file lock, unless it is already built.

        Raise ModelError if that fails.
        """
        if self.is_built():
            return
        from filelock import FileLock

        try:
            self._model_directory.mkdir(parents=True, exist_ok=True)
            with FileLock(self._model_directory / "build.lock"):
                if not self.is_built():
                    self._run_build_steps(self.fetch_published_files(progress), progress)
        except OSError as error:
            raise ModelError(
                f"Cannot store the model in {self._model_directory}: {error.strerror or error}. "
                "The models need 2.3 GB. Free disk space, or set SEMBLANT_CACHE to another "
                "directory, and try again."
            ) from error
        except ModelError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no narrower base class
            raise ModelError(
                f"Cannot build the model ({error!r}). It needs 2 GB of free memory. If there is "
                f"that much, upgrade onnxruntime, delete {self._model_directory} and try again."
            ) from error

    def fetch_published_files(self, progress: OnProgress) -> Path:
        """Return the directory of published files: in SEMBLANT_CHECKPOINT, or else downloaded.

        Raise ModelError if the download fails, or if the files in SEMBLANT_CHECKPOINT differ.
        """
        from semblant.vision.hub.model_files import download_model, verify_model_directory

        if directory := get_checkpoint_directory():
            return verify_model_directory(self._model, directory / self._model.name)
        return download_model(self._model, self._model_directory / "published", progress)

    def load_component(self, load: Callable[[Path], ModelComponent]) -> ModelComponent:
        """Return the result of `load` for the build directory, cached for each `load`.

        The model must already be built. Any exception of `load` becomes a ModelError.
        """
        with self._load_lock:
            if load not in self._components:
                try:
                    self._components[load] = load(self.build_directory)
                except Exception as error:  # ONNX Runtime's errors have no narrower base class
                    raise ModelError(
                        f"Cannot load the model ({error}). Delete {self.build_directory} to have "
                        "it built again."
                    ) from error
            return cast(ModelComponent, self._components[load])

    def _run_build_steps(self, published_directory: Path, progress: OnProgress) -> None:
        """Build in a temporary directory, and rename that once every step has succeeded."""
        from semblant.common.atomic_write import replace_atomically, sync_to_disk

        steps = self._get_build_steps()
        stage = f"Building {self._model.name}"
        temporary_name = f"{self.build_directory.name}.partial"
        with (
            log_duration(_logger, stage),
            replace_atomically(self.build_directory, temporary_name) as temporary_directory,
        ):
            shutil.rmtree(temporary_directory, ignore_errors=True)  # left by a killed build
            temporary_directory.mkdir()
            for index, run_step in enumerate(steps):
                progress(Progress(stage, index, len(steps), "steps"))
                run_step(published_directory, temporary_directory)
            sync_to_disk(temporary_directory)
        progress(Progress(stage, len(steps), len(steps), "steps"))

"""Locate the files of a `transformers` checkpoint, in a directory or on the hub."""

import hashlib
import json
import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from semblant.errors import ModelError
from semblant.progress import OnProgress
from semblant.vision.hub.snapshot import METADATA_PATTERNS, WEIGHT_PATTERNS, HubSnapshot
from semblant.vision.siglip.checkpoint import REGION_COUNT


class CheckpointConfig(NamedTuple):
    """The model type, the input side in pixels and the embedding size of a checkpoint."""

    model_type: str  # siglip or clip
    side: int
    dimensions: int


class CheckpointFiles:
    """The files of `model`: an absolute directory, or a name on the hub at `revision`."""

    def __init__(self, model: str, revision: str | None) -> None:
        self._model = model
        self._is_local = os.path.isabs(model)
        self._snapshot = HubSnapshot(model, revision)

    @cached_property
    def config(self) -> CheckpointConfig:
        """Return the parsed config.json. Raise ModelError if the model is unsupported."""
        try:
            config = json.loads((self._directory / "config.json").read_bytes())
            model_type = config["model_type"]
            vision_config = config.get("vision_config", {})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{self._model} has no config.json of transformers.") from error
        if model_type not in ("siglip", "clip"):
            raise ModelError(
                f"{self._model} is a model of the kind {model_type}. Semblant takes CLIP, and "
                "SigLIP 1 or 2 at a fixed size."
            )
        # config.json omits the values that are the defaults of its model type.
        is_clip = model_type == "clip"
        side = vision_config.get("image_size", 224)
        patch_side = vision_config.get("patch_size", 32 if is_clip else 16)
        if (side // patch_side) ** 2 < REGION_COUNT:
            raise ModelError(f"{self._model} has too few patches for {REGION_COUNT} regions.")
        if is_clip:
            dimensions = config.get("projection_dim", 512)
        else:
            dimensions = vision_config.get("hidden_size", 768)
        return CheckpointConfig(model_type, side, dimensions)

    @cached_property
    def revision(self) -> str:
        """Return the commit on the hub, or the SHA-256 of a local directory's model files."""
        if not self._is_local:
            return self._directory.name
        digest = hashlib.sha256()
        patterns = (*METADATA_PATTERNS, *WEIGHT_PATTERNS)
        for path in sorted(p for pattern in patterns for p in self._directory.glob(pattern)):
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()

    def fetch_all_files(self, progress: OnProgress) -> Path:
        """Return the directory, after downloading any missing weights and tokenizer files."""
        if not self._is_local:
            self._snapshot.download_files(progress)
        return self._directory

    @cached_property
    def _directory(self) -> Path:
        """The local directory, or the snapshot's. Raise ModelError if a local one is missing."""
        if self._is_local:
            if not os.path.isdir(self._model):
                raise ModelError(
                    f"The library's model directory does not exist: {self._model}. Restore it."
                )
            return Path(self._model)
        return self._snapshot.directory

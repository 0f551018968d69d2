"""Select the encoder and the detector that a `Library` uses."""

from contextlib import suppress
from pathlib import Path

from semblant.encoding import Space
from semblant.errors import InputError, NoLibraryError
from semblant.storage.database import is_sharded, open_reader
from semblant.storage.pictures import list_picture_repositories
from semblant.vision.detector import Detector
from semblant.vision.detr import DetrDetector
from semblant.vision.encoder import Encoder
from semblant.vision.encoder_selection import (
    is_space_of_model,
    select_encoder,
    validate_model_options,
)
from semblant.vision.model_pair import ModelPair


class ModelSelector:
    """Select an encoder from the caller's options and the library's stored embedding spaces."""

    def __init__(
        self,
        library: Path,
        model: object,
        device: str | None,
        encoder: Encoder | None,
        detector: Detector | None,
    ) -> None:
        if encoder and (model or device):
            raise InputError("encoder cannot be combined with model or device.")
        self._library = library
        self._model = validate_model_options(model, device)
        self._device = device
        self._encoder = encoder
        self._is_selection_final = encoder is not None
        self.detector = detector or DetrDetector()
        self.index_device = "cpu" if encoder else device  # the caller's encoder is not moved

    def select_models(self, *, allow_new_model: bool = False) -> ModelPair:
        """Return the encoder and the detector. The selection is final once there are pictures.

        Raise InputError if the library was indexed only with other models than the requested one,
        unless `allow_new_model` is true.
        """
        if not self._is_selection_final:
            indexed_spaces = self._list_indexed_spaces()
            if (
                indexed_spaces
                and not allow_new_model
                and not any(is_space_of_model(space, self._model) for space in indexed_spaces)
            ):
                raise InputError(
                    f"The library was not indexed with {self._model}, but with "
                    f"{' and '.join(space.model for space in indexed_spaces)}. To add it, run: "
                    f"`Library(model={self._model!r}).index()`"
                )
            selected_encoder = select_encoder(self._model, self._device, indexed_spaces)
            if not self._encoder or (
                indexed_spaces and self._encoder.space != selected_encoder.space
            ):
                self._encoder = selected_encoder
            # While the library is empty, another process may index it with a different model.
            self._is_selection_final = bool(indexed_spaces)
        assert self._encoder
        return ModelPair(self._encoder, self.detector)

    def _list_indexed_spaces(self) -> list[Space]:
        """Return the spaces that have slots, oldest first, or [] if there is no library."""
        if is_sharded(self._library):
            from semblant.storage.shard_layout import read_shard_layout

            return list(read_shard_layout(self._library).spaces)
        with suppress(NoLibraryError), open_reader(self._library) as db:
            return [
                pictures.space for pictures in list_picture_repositories(db) if pictures.slot_count
            ]
        return []

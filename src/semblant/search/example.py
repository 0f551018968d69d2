"""Convert an example picture to a query term."""

import hashlib
import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from semblant.common.arrays import Floats
from semblant.concepts.object_signals import compute_class_signals
from semblant.datatypes.box import Box
from semblant.datatypes.hits import Hit
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, PERSON_CONCEPT
from semblant.encoding import Encoding
from semblant.media.decode import PictureSource
from semblant.progress import OnProgress
from semblant.ranking.calibration import load_calibration_models, load_mean_embedding
from semblant.ranking.example_terms import CropTerm, ExampleTerm
from semblant.ranking.terms import QueryTerm
from semblant.session.cache import Value
from semblant.session.picture_facts import get_concept_facts
from semblant.session.picture_sources import (
    PixelSource,
    create_still_time_error,
    decode_example,
    find_slot_by_content,
    get_requested_time,
    get_unchanged_path,
    require_stored_picture,
    resolve_hit,
    sample_example_video,
    select_moment,
)
from semblant.session.read_session import ReadSession
from semblant.session.video_frames import select_example_frames
from semblant.vision.siglip import SiglipEncoder


class QueryExample:
    """The example of a query: the picture `like`, or its crop `box`.

    `identical_slot` is the library's slot with the same content, or None. Of a video, the example
    is the frame at `time`, by default a hit's; or without a time or a box, any of its frames.
    """

    def __init__(
        self,
        like: PictureSource | Hit | int,
        box: Box | None,
        session: ReadSession,
        time: float | None = None,
    ) -> None:
        self.box = box
        self._session = session
        self._source = resolve_hit(session.pictures, like) if isinstance(like, Hit) else like
        self._reference = like
        self.identical_slot: int | None
        if isinstance(self._source, int):
            self.identical_slot = require_stored_picture(session.pictures, self._source)[0]
        else:
            self.identical_slot = find_slot_by_content(self._source, session.pictures)
        self._time = get_requested_time(like, time)
        self._frame_time = self._time
        if self.identical_slot is not None:
            self.identical_slot = session.frames.find_nearest_frame(self.identical_slot, self._time)
            (stored_time,) = session.frames.get_times([self.identical_slot])
            if self._time is None:
                self._frame_time = stored_time
            elif stored_time is None:
                raise create_still_time_error(self._time)

    @cached_property
    def pixel_source(self) -> PixelSource:
        """The source to decode. For an id or a hit, a file that still has the indexed content."""
        if isinstance(self._source, int):
            _, picture = require_stored_picture(self._session.pictures, self._source)
            return select_moment(get_unchanged_path(self._session.db, picture), self._frame_time)
        return select_moment(self._source, self._frame_time)

    def get_cached(self, compute_value: Callable[[], Value], *key: Hashable) -> Value:
        """Return `compute_value()`, cached by content, box and `key` for the search's next page.

        An example that is neither in the library nor passed as bytes is not cached.
        """
        if self.identical_slot is not None:
            digest = self._session.pictures.get_digest(self.identical_slot)
        elif isinstance(self._source, bytes):
            digest = hashlib.sha256(self._source).digest()
        else:
            return compute_value()
        cache = self._session.cache.example_encodings
        return cache.get_or_compute(None, (digest, self.box, self._time, *key), compute_value)

    def list_own_slots(self) -> list[int]:
        """Return the slots to exclude from the hits: those of `_find_own_slot`'s picture."""
        slot = self._find_own_slot()
        return [] if slot is None else list(self._session.frames.list_slots(slot))

    def _find_own_slot(self) -> int | None:
        """Return the example's slot, if it is a file of the library.

        Return None for any other example, including a copy of such a file outside the library.
        """
        reference = self._reference
        if isinstance(reference, Hit):
            reference = reference.id if reference.id == self._source else reference.path
        if isinstance(reference, int):
            return self.identical_slot
        if isinstance(reference, Path) and (slot := self.identical_slot) is not None:
            video_slot = self._session.frames.list_slots(slot)[0]
            for picture in self._session.pictures.get_pictures_by_slot([video_slot]).values():
                for path in picture.paths:
                    with suppress(OSError):  # a copy may have been deleted
                        if os.path.samefile(reference, path):
                            return slot
        return None

    def create_query_term(self, progress: OnProgress) -> QueryTerm:
        """Return the example's query term. A crop or a picture outside the library is encoded."""
        session = self._session
        encoder = session.models.encoder
        if self.box:
            crop_embedding = self.get_cached(partial(self._encode_crop, progress))
            return CropTerm(crop_embedding, encoder.baselines().part)
        if self.identical_slot is None:
            has_detections = bool(session.detected_mask.any())
            frames = self.get_cached(partial(self._encode_frames, progress), has_detections)
            return combine_terms([_create_example_term(session, *frame) for frame in frames])
        encoder.prepare(progress)
        if self._time is None:
            return create_stored_example_term(session, self.identical_slot)
        return _create_stored_frame_term(session, self.identical_slot)

    def _encode_frames(self, progress: OnProgress) -> list[tuple[Floats, dict[str, float]]]:
        """Return the result of `_encode_picture`, or a video's embeddings without classes."""
        encoder = self._session.models.encoder
        video = sample_example_video(self.pixel_source, encoder.side)
        if video is None:
            return [self._encode_picture(progress)]
        encoder.prepare(progress)
        frames = select_example_frames(video.frames)
        return [(encoder.encode_example(frame.image), {}) for frame in frames]

    def _encode_crop(self, progress: OnProgress) -> Floats:
        """Return the embedding of the part of the example that is inside `box`."""
        encoder = self._session.models.encoder
        image = decode_example(self.pixel_source, encoder.side, self.box).image
        encoder.prepare(progress)
        return encoder.encode_example(image)

    def _encode_picture(self, progress: OnProgress) -> tuple[Floats, dict[str, float]]:
        """Return the example's embedding, and the probability of each detector class in it.

        The default encoder's estimates of the classes rank as well as the detector's.
        """
        session = self._session
        encoder = session.models.encoder
        if not isinstance(encoder, SiglipEncoder):
            return self._encode_and_detect(progress)
        from semblant.concepts.vocabulary_tagger import VocabularyTagger

        image = decode_example(self.pixel_source, encoder.side).image
        encoder.prepare(progress)
        with ThreadPoolExecutor(1) as executor:
            encoding_future = executor.submit(encoder.encode_example_regions, image)
            tagger = VocabularyTagger(encoder.space, session.library_taxonomy)
        encodings = Encoding.stack_encodings([encoding_future.result()])
        return encodings.whole[0], tagger.estimate_class_probabilities(encodings)[0]

    def _encode_and_detect(self, progress: OnProgress) -> tuple[Floats, dict[str, float]]:
        """Return what `_encode_picture` does, with the classes from the detector.

        If the library has no detections to compare with, the detector is skipped.
        """
        encoder, detector = self._session.models
        has_detections = self._session.detected_mask.any()
        side = detector.side if has_detections else encoder.side
        image = decode_example(self.pixel_source, side).image
        encoder.prepare(progress)
        if not has_detections:
            return encoder.encode_example(image), {}
        detector.prepare(progress)
        with ThreadPoolExecutor(1) as executor:  # each model loads while the other computes
            detections_future = executor.submit(detector.detect, image, bulk=False)
            embedding = encoder.encode_example(image)
            classes = self._session.library_taxonomy.detector_concepts
        signals = compute_class_signals(detections_future.result(), len(classes))
        model = load_calibration_models(encoder.space)["detected class"]
        probabilities = model.compute_probabilities(signals).tolist()
        return embedding, dict(zip(classes, probabilities, strict=True))


def create_stored_example_term(session: ReadSession, slot: int) -> QueryTerm:
    """Return the query term whose example is the picture or video in `slot`, as it is stored."""
    slots = select_example_frames(session.frames.list_slots(slot))
    return combine_terms([_create_stored_frame_term(session, each) for each in slots])


def combine_terms(terms: list[QueryTerm]) -> QueryTerm:
    """Return a term that matches what any of `terms` matches."""
    if len(terms) == 1:
        return terms[0]
    from semblant.ranking.any_frame_term import AnyFrameTerm

    return AnyFrameTerm([each for term in terms for each in getattr(term, "frame_terms", [term])])


def _create_stored_frame_term(session: ReadSession, slot: int) -> QueryTerm:
    """Return the query term whose example is the one still or frame in `slot`."""
    facts = get_concept_facts(session, [slot], ABSENCE_THRESHOLD)[slot]
    confidences = {fact.concept: fact.confidence for fact in reversed(facts)}
    embedding = session.get_embeddings().global_embeddings[slot].astype(np.float32)
    return _create_example_term(session, embedding, confidences)


def _create_example_term(
    session: ReadSession, embedding: Floats, confidences: dict[str, float]
) -> QueryTerm:
    """Return the query term of an example with this `embedding` and concept `confidences`."""
    # People are in most pictures, so sharing that class is almost no evidence of similarity.
    object_confidences = {
        name: confidences[name]
        for name in session.library_taxonomy.detector_concepts
        if name != PERSON_CONCEPT and confidences.get(name, 0) >= ABSENCE_THRESHOLD
    }
    return ExampleTerm(
        example_embedding=embedding,
        mean_embedding=load_mean_embedding(session.space),
        mean_crop_embedding=session.models.encoder.baselines().part,
        object_confidences=object_confidences,
    )

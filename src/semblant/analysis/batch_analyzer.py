"""What a worker process does with a batch of files: run the models, and compute the tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from semblant.analysis.file_encoding import (
    EncodedPicture,
    EncodeResult,
    HashedPath,
    encode_file,
)
from semblant.concepts.custom_concepts import build_library_taxonomy
from semblant.concepts.tagging import ConceptTagger
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import PackedTags
from semblant.encoding import Encoding
from semblant.execution.threads import open_thread_pool
from semblant.media.decoder_pool import DecoderPool
from semblant.ontology.library_taxonomy import UserConcepts
from semblant.progress import ignore_progress
from semblant.session.read_session import ReadSession
from semblant.storage.detections import DetectionRecord
from semblant.vector_store.embeddings import EmbeddingRecord, QuantizedBatch
from semblant.vision.model_pair import ModelPair


class DetectionResult(NamedTuple):
    detections: DetectionRecord
    tags: PackedTags | None  # if None, the writer computes them
    is_draft: bool = False


@dataclass
class BatchAnalyzer:
    """Runs the models through their per-picture protocols. It is pickled before its first use."""

    models: ModelPair
    custom_concepts: Sequence[CustomConcept]
    user_concepts: UserConcepts

    @classmethod
    def from_session(cls, session: ReadSession) -> Self:
        return cls(session.models, session.custom_concepts, session.library_taxonomy.user_concepts)

    def encode_files(self, files: Sequence[HashedPath]) -> list[EncodeResult]:
        """Return each file's encoded and tagged picture, or the error that loading it raised."""
        encoder = self.models.encoder
        encoder.prepare(ignore_progress)  # a node of a cluster has its own cache
        with (
            open_thread_pool(getattr(encoder, "batch", 0) or 1) as threads,
            DecoderPool() as decoders,
        ):
            futures = [
                threads.submit(encode_file, path, file, encoder, decoders) for path, file in files
            ]
            results = [future.result() for future in futures]
        pictures = [result for result in results if isinstance(result, EncodedPicture)]
        tags = self._tag_records(
            [picture.vectors for picture in pictures],
            [None] * len(pictures),
            [(picture.width, picture.height) for picture in pictures],
        )
        tagged = (picture._replace(tags=row) for picture, row in zip(pictures, tags, strict=True))
        return [
            next(tagged) if isinstance(result, EncodedPicture) else result for result in results
        ]

    def tag_detections(
        self,
        detections: Sequence[DetectionRecord],
        vectors: Sequence[EmbeddingRecord],
        sizes: Sequence[tuple[int, int]],
    ) -> list[DetectionResult]:
        """Return each picture's detections with its computed tags. `sizes` are (width, height)."""
        return list(map(DetectionResult, detections, self._tag_records(vectors, detections, sizes)))

    def _tag_records(
        self,
        vectors: Sequence[EmbeddingRecord],
        detections: Sequence[DetectionRecord | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PackedTags]:
        """Return each picture's tags, from its packed `vectors` and its detections, if any."""
        if not vectors:
            return []
        batch = QuantizedBatch.from_records(vectors, self.models.encoder.space.dimensions)
        return self._compute_tags(batch.dequantize_encodings(), detections, sizes)

    def _compute_tags(
        self,
        encodings: Encoding,
        detections: Sequence[DetectionRecord | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PackedTags]:
        """Tag pictures at the stored precision, so that tagging them again gives the same tags."""
        unpacked = [record.unpack_detections() if record else None for record in detections]
        return self._tagger.compute_packed_tags(encodings, unpacked, sizes)

    @cached_property
    def _tagger(self) -> ConceptTagger:
        if self.custom_concepts:
            self.models.encoder.prepare(ignore_progress)
        library_taxonomy = build_library_taxonomy(
            self.custom_concepts, self.models.detector.name, self.user_concepts
        )
        return ConceptTagger(self.models.encoder, library_taxonomy, self.custom_concepts)

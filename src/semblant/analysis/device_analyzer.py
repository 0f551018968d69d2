"""A `BatchAnalyzer` that runs whole batches on a PyTorch device.

Only worker processes call its methods, so the process that writes the library never loads PyTorch.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from semblant.analysis.batch_analyzer import BatchAnalyzer
from semblant.analysis.file_encoding import (
    MAX_BUFFERED_FILE_BYTES,
    EncodedPicture,
    EncodeResult,
    HashedPath,
    decode_file,
    require_unchanged,
)
from semblant.analysis.stored_pictures import (
    AnalysisJob,
    AnalysisOutcome,
    LoadFailure,
    load_first_readable,
)
from semblant.common.cores import count_usable_cores
from semblant.common.file_signature import FileSignature
from semblant.datatypes.predictions import PackedTags
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.execution.threads import open_thread_pool, prefetch_items
from semblant.media.decode import DecodedPicture
from semblant.media.decoder_pool import DecoderPool
from semblant.media.jpeg import parse_baseline_jpeg
from semblant.media.pixel_statistics import measure_samples
from semblant.plugins import OBJECT_ANALYZER_NAME
from semblant.storage.detections import DetectionRecord, OnlineFile
from semblant.storage.region_layouts import pack_region_layout
from semblant.vector_store.embeddings import QuantizedBatch

if TYPE_CHECKING:
    from semblant.vision.pytorch.device_models import DeviceModels
    from semblant.vision.pytorch.pixels import PixelSource
    from semblant.vision.pytorch.runtime import BatchSplitter

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_THREAD_COUNT = 4  # some wait for the disk
_PREFETCH_PER_THREAD = 4
_MAX_DECODED_PIXELS = 100_000_000  # 400 MB


@dataclass
class DeviceAnalyzer(BatchAnalyzer):
    device_name: str = "cuda"
    detects_objects: bool = False  # `encode_files` also runs the detector, from the same decode
    allows_device_decode: bool = True
    process_count: int = 1  # that share the CPU cores

    def encode_files(self, files: Sequence[HashedPath]) -> list[EncodeResult]:
        side = (self.models.detector if self.detects_objects else self.models.encoder).side
        return self._run_with_decode_fallback(
            files,
            lambda load, item: load(item[0], item[1].signature, side, item[1].buffered_content),
            self._encode_pictures,
        )

    def detect_files(self, jobs: Sequence[AnalysisJob]) -> list[AnalysisOutcome]:
        """Return each job's file that was read, with its detections and tags or its error."""
        outcomes = self._run_detector(jobs)
        successes = [
            (job, result)
            for job, (_, result) in zip(jobs, outcomes, strict=True)
            if isinstance(result, Detections)
        ]
        results = self.tag_detections(
            [DetectionRecord.from_detections(detections) for _, detections in successes],
            [job.dependencies[OBJECT_ANALYZER_NAME]["embedding"] for job, _ in successes],
            [job.size for job, _ in successes],
        )
        tagged = ({OBJECT_ANALYZER_NAME: result} for result in results)
        return [
            (file, next(tagged) if isinstance(result, Detections) else result)
            for file, result in outcomes
        ]

    def _run_detector(
        self, jobs: Sequence[AnalysisJob]
    ) -> list[tuple[OnlineFile, Detections | LoadFailure]]:
        """Return the file that was read for each job, with its detections or its load failure."""
        side = self.models.detector.side
        loaded_files: dict[int, OnlineFile] = {}

        def load_job(load: "_Loader", index: int) -> "PixelSource | LoadFailure":
            loaded_files[index], source = load_first_readable(
                jobs[index].files, lambda file: load(file.path, file.signature, side, [])
            )
            return source

        results = self._run_with_decode_fallback(range(len(jobs)), load_job, self._detect_objects)
        return [(loaded_files[index], result) for index, result in enumerate(results)]

    @property
    def thread_count(self) -> int:
        """The number of threads that read and decode: this process's share of the cores."""
        return max(_MIN_THREAD_COUNT, -(-count_usable_cores() // self.process_count))

    @cached_property
    def device_models(self) -> "DeviceModels":
        from semblant.vision.pytorch.device_models import DeviceModels

        return DeviceModels(self.models.encoder, self.device_name)

    def _run_with_decode_fallback(
        self,
        items: Sequence[Item],
        load_item: Callable[["_Loader", Item], "PixelSource | LoadFailure"],
        analyze: Callable[[Sequence["PixelSource"]], Sequence[Result]],
    ) -> list[Result | LoadFailure]:
        """Return `analyze`'s result for each item that loads, and the failure of each other one.

        If the device's JPEG decoder refuses the batch, the CPU decodes it.
        """
        from semblant.vision.pytorch.pixels import DeviceDecodeError

        def run_batch(decodes_on_device: bool) -> list[Result | LoadFailure]:
            results: list[Result | LoadFailure] = []
            with open_thread_pool(self.thread_count) as threads, DecoderPool() as decoders:
                load = partial(_load_source, decoders, decodes_on_device)
                futures = (threads.submit(load_item, load, item) for item in items)
                prefetched = prefetch_items(futures, _PREFETCH_PER_THREAD * self.thread_count)
                for sources in _limit_decoded_pixels(future.result() for future in prefetched):
                    loaded = [source for source in sources if not isinstance(source, LoadFailure)]
                    analyzed = iter(self._batch_splitter.map_batches(analyze, loaded))
                    for source in sources:
                        results.append(
                            source if isinstance(source, LoadFailure) else next(analyzed)
                        )
            return results

        try:
            return run_batch(self.allows_device_decode and self.device_models.decodes_jpeg)
        except DeviceDecodeError:
            return run_batch(decodes_on_device=False)

    def _encode_pictures(self, sources: Sequence["PixelSource"]) -> list[EncodedPicture]:
        """Run the models and the tagger on one batch, and return it in the stored layout."""
        models = self.device_models
        batch = models.resize_pictures(sources, for_encoder=True, for_detector=self.detects_objects)
        sketches, colours = models.summarize_pixels(batch)
        statistics = measure_samples(batch.sample_pixels.float())
        encodings = models.encode_pictures(batch)
        assert encodings.members is not None
        detections: list[DetectionRecord | None] = [None] * len(sources)
        if self.detects_objects:
            detections = list(map(DetectionRecord.from_detections, models.detect_objects(batch)))
        quantized = QuantizedBatch.from_encodings(encodings)
        sizes = [(source.width, source.height) for source in sources]
        tags = self._compute_tags(quantized.dequantize_encodings(), detections, sizes)
        return [
            EncodedPicture(
                *sizes[index],
                sources[index].metadata._replace(
                    colour=colours[index], **statistics[index]._asdict()
                ),
                sketches[index],
                vectors,
                pack_region_layout(encodings.members[index]),
                tags[index],
                detections[index],
            )
            for index, vectors in enumerate(quantized.pack_records())
        ]

    def _detect_objects(self, sources: Sequence["PixelSource"]) -> list[Detections]:
        models = self.device_models
        batch = models.resize_pictures(sources, for_encoder=False, for_detector=True)
        return models.detect_objects(batch)

    def _compute_tags(
        self,
        encodings: Encoding,
        detections: Sequence[DetectionRecord | None],
        sizes: Sequence[tuple[int, int]],
    ) -> list[PackedTags]:
        copy_array = self.device_models.copy_array
        on_device = Encoding(
            copy_array(encodings.whole), copy_array(encodings.regions), encodings.boxes
        )
        return super()._compute_tags(on_device, detections, sizes)

    @cached_property
    def _batch_splitter(self) -> "BatchSplitter":
        from semblant.vision.pytorch.runtime import BatchSplitter

        return BatchSplitter()


_Loader = Callable[[bytes, FileSignature, int, list[bytes]], "PixelSource | LoadFailure"]


def _limit_decoded_pixels(
    sources: Iterable["PixelSource | LoadFailure"],
) -> Iterator[list["PixelSource | LoadFailure"]]:
    """Split `sources` wherever the pictures that the CPU decoded reach the host memory budget."""
    batch = []
    pixel_count = 0
    for source in sources:
        batch.append(source)
        if isinstance(source, DecodedPicture):
            pixel_count += source.image.width * source.image.height
        if pixel_count >= _MAX_DECODED_PIXELS:
            yield batch
            batch, pixel_count = [], 0
    yield batch


def _load_source(
    decoders: DecoderPool,
    decodes_on_device: bool,
    path: bytes,
    signature: FileSignature,
    side: int,
    buffered_content: list[bytes],
) -> "PixelSource | LoadFailure":
    """Return a JPEG for the device to decode, or else a picture that the CPU decoded.

    `buffered_content` holds the content if it has been read, and is kept for a retry.
    """
    contents = list(buffered_content)
    if decodes_on_device and signature[0] <= MAX_BUFFERED_FILE_BYTES:
        try:
            contents = contents or [Path(os.fsdecode(path)).read_bytes()]
            require_unchanged(path, signature)
        except OSError as error:
            return error
        if jpeg := parse_baseline_jpeg(contents[0]):
            return jpeg
    return decode_file(path, signature, side, decoders, contents)

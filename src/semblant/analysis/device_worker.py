"""The process in which `DevicePool` runs a `DeviceAnalyzer`."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from semblant.analysis.device_analyzer import DeviceAnalyzer
from semblant.analysis.file_encoding import (
    EncodedPicture,
    FileOutcome,
    HashedFile,
    pair_outcomes,
    read_and_hash_file,
    select_new_files,
)
from semblant.analysis.stored_pictures import AnalysisJob, AnalysisOutcome
from semblant.common.child_process import send_to_parent, serve_parent, set_watchdog
from semblant.errors import ModelError, SemblantError
from semblant.execution.threads import open_thread_pool
from semblant.media.decode import decode_picture
from semblant.media.limits import get_limits
from semblant.media.samples import list_sample_photographs
from semblant.storage.database import open_reader
from semblant.storage.pictures import PictureRepository
from semblant.vector_store.embeddings import QuantizedBatch

_MIN_AGREEMENT = 0.97  # the cosine of the device's vector and the CPU's; above 0.99 is usual
_BASE_TIMEOUT_SECONDS = 600  # for a request, which may load the models


@dataclass
class _Worker:
    """Each public method is a request that the parent can make."""

    analyzer: DeviceAnalyzer
    library: Path

    def describe_device(self) -> tuple[str, int | None]:
        return self.analyzer.device_models.describe_device()

    def configure_analyzer(self, process_count: int, allows_device_decode: bool) -> None:
        self.analyzer.process_count = process_count
        self.analyzer.allows_device_decode = allows_device_decode

    def verify_device(self) -> None:
        """Raise ModelError unless the device and the CPU agree on a sample photograph."""
        encoder = self.analyzer.models.encoder
        # A JPEG, so that the device's decoder is checked too.
        photograph = next(path for path in list_sample_photographs() if path.suffix == ".jpg")
        file = read_and_hash_file(bytes(photograph))
        assert isinstance(file, HashedFile)
        (result,) = self.analyzer.encode_files([(bytes(photograph), file)])
        assert isinstance(result, EncodedPicture)
        stored = QuantizedBatch.from_records([result.vectors], encoder.space.dimensions)
        cosine = stored.global_embeddings[0] @ encoder.encode_example(
            decode_picture(photograph, encoder.side).image
        )
        if not cosine >= _MIN_AGREEMENT:
            raise ModelError(f"its vectors differ from the CPU's (cosine {cosine:.3f})")

    def encode_paths(self, paths: Sequence[bytes]) -> list[FileOutcome]:
        """Read each file once, and encode the content that the library has not committed."""
        with open_thread_pool(self.analyzer.thread_count) as threads:
            files = list(threads.map(read_and_hash_file, paths))
        with open_reader(self.library) as db:
            pictures = PictureRepository(db, self.analyzer.models.encoder.space)
            new_files = select_new_files(
                paths, files, lambda digest: bool(pictures.find_id_and_slot(digest))
            )
        return list(pair_outcomes(files, new_files, iter(self.analyzer.encode_files(new_files))))

    def detect_files(self, jobs: Sequence[AnalysisJob]) -> list[AnalysisOutcome]:
        return self.analyzer.detect_files(jobs)


def _serve_requests(requests: BinaryIO, responses: BinaryIO) -> None:
    """The first message holds `_Worker`'s fields. A response is `[result]`, or an error."""
    worker = _Worker(*pickle.load(requests))
    send_to_parent(responses, [None])
    while True:
        method_name, arguments, file_count = pickle.load(requests)
        # A file that hangs a CPU decoder takes two timeouts before it is reported.
        set_watchdog(
            _BASE_TIMEOUT_SECONDS
            + 2 * get_limits().seconds * file_count / worker.analyzer.thread_count
        )
        response: object
        try:
            response = [getattr(worker, method_name)(*arguments)]
        except SemblantError as error:
            response = type(error)(*error.args)
        except Exception as error:  # PyTorch's errors have no narrower common base
            cause = str(error).strip().partition("\n")[0]
            response = ModelError(
                f"device {worker.analyzer.device_name} failed with {type(error).__name__}: "
                f"{cause}. To index on the CPU, use the device cpu."
            )
        send_to_parent(responses, response)


if __name__ == "__main__":
    serve_parent(_serve_requests)

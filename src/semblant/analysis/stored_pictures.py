"""Decode indexed pictures again and run analyzers on them. Any thread or Ray worker may do so."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from PIL.Image import Image

from semblant.analysis.file_encoding import decode_file, require_unchanged
from semblant.common.batching import iterate_batches
from semblant.errors import ModelError, PictureError
from semblant.execution.executor import Executor
from semblant.media.decoder_pool import DecoderPool
from semblant.plugins import AnalysisInput, Analyzer
from semblant.progress import OnProgress, ignore_progress
from semblant.storage.detections import OnlineFile
from semblant.storage.files import decode_path

Loaded = TypeVar("Loaded")
LoadFailure = PictureError | OSError

_MAX_DECODED_PICTURES = 8  # that one call holds in memory


class AnalysisJob(NamedTuple):
    """A stored picture, and the analyzers for which it is pending."""

    files: list[OnlineFile]
    size: tuple[int, int]
    dependencies: dict[str, Mapping[str, Any]]  # `AnalysisInput.dependencies`, by analyzer name


# The file that was read, with each analyzer's result by name, or with the failure to load it.
AnalysisOutcome = tuple[OnlineFile, dict[str, Any] | LoadFailure]
JobMapper = Callable[[Iterable[AnalysisJob]], Generator[AnalysisOutcome, None, None]]


class AnalyzerGroup:
    """Analyzers that share one decode of each picture, at the largest size that any requires."""

    def __init__(self, analyzers: Sequence[Analyzer[Any]], decoders: DecoderPool) -> None:
        self._analyzers = analyzers
        self._decoders = decoders
        self._is_prepared = False

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle it as unprepared, because each node of a cluster has its own model cache."""
        return AnalyzerGroup, (self._analyzers, self._decoders)

    def prepare_analyzers(self, progress: OnProgress) -> None:
        for analyzer in self._analyzers:
            analyzer.prepare(progress)
        self._is_prepared = True

    def analyze_jobs(self, jobs: Sequence[AnalysisJob]) -> list[AnalysisOutcome]:
        """Return the outcome of each job. A failure to load a picture is returned, not raised."""
        if not self._is_prepared:
            self.prepare_analyzers(ignore_progress)
        batches = iterate_batches(jobs, _MAX_DECODED_PICTURES)
        return [outcome for batch in batches for outcome in self._analyze_batch(batch)]

    def _analyze_batch(self, jobs: Sequence[AnalysisJob]) -> list[AnalysisOutcome]:
        """Decode each job's picture once, call each analyzer once, and return the outcomes."""
        outcomes: list[AnalysisOutcome] = []
        # For each analyzer's name, each input and the dictionary that receives its result.
        requests: dict[str, list[tuple[AnalysisInput, dict[str, Any]]]] = {}
        for job in jobs:
            analyzers = [each for each in self._analyzers if each.name in job.dependencies]
            file, image = self._load_image(job, max(each.input_size or 0 for each in analyzers))
            if isinstance(image, LoadFailure):
                outcomes.append((file, image))
                continue
            results: dict[str, Any] = {}
            outcomes.append((file, results))
            for analyzer in analyzers:
                analysis_input = AnalysisInput(
                    decode_path(file.path),
                    *job.size,
                    image if analyzer.input_size else None,
                    job.dependencies[analyzer.name],
                    file.time,
                )
                requests.setdefault(analyzer.name, []).append((analysis_input, results))
        for analyzer in self._analyzers:
            if analyzer.name in requests:
                inputs, destinations = zip(*requests[analyzer.name], strict=True)
                for results, result in zip(
                    destinations, _call_analyzer(analyzer, inputs), strict=True
                ):
                    results[analyzer.name] = result
        return outcomes

    def _load_image(
        self, job: AnalysisJob, min_side: int
    ) -> tuple[OnlineFile, Image | LoadFailure | None]:
        """Return the job's first unchanged file, with its pixels or the failure to load it.

        If `min_side` is 0, the file is not decoded, and the second item is None on success.
        """

        def load_file(file: OnlineFile) -> Image | LoadFailure | None:
            if min_side:
                picture = decode_file(
                    file.path, file.signature, min_side, self._decoders, time=file.time
                )
                return picture if isinstance(picture, LoadFailure) else picture.image
            try:
                require_unchanged(file.path, file.signature)
            except OSError as error:
                return error
            return None

        return load_first_readable(job.files, load_file)


def _call_analyzer(analyzer: Analyzer[Any], inputs: Sequence[AnalysisInput]) -> list[Any]:
    """Return the analyzer's results. Raise ModelError unless there is one for each of `inputs`."""
    results = list(analyzer.analyze_batch(inputs))
    if len(results) != len(inputs):
        raise ModelError(
            f"analyzer {analyzer.name!r} returned {len(results)} results for {len(inputs)} inputs"
        )
    return results


def map_jobs(
    executor: Executor,
    analyze_jobs: Callable[[Sequence[AnalysisJob]], Sequence[AnalysisOutcome]],
    jobs: Iterable[AnalysisJob],
) -> Generator[AnalysisOutcome, None, None]:
    """Run `analyze_jobs` on batches of `jobs` in `executor`, and yield each outcome in order."""
    with closing(executor.map_batches(analyze_jobs, ((None, job) for job in jobs))) as responses:
        for _, outcome in responses:
            yield outcome


def load_first_readable(
    files: Sequence[OnlineFile], load: Callable[[OnlineFile], Loaded | LoadFailure]
) -> tuple[OnlineFile, Loaded | LoadFailure]:
    """Return the first of `files` for which `load` returns no OSError, with that result.

    `files` are copies of one picture, at least one. If all fail, return the last with its error.
    """
    for file in files:
        result = load(file)
        if not isinstance(result, OSError):  # after a PictureError, the copies are no better
            break
    return file, result

"""Carry the report of a preempted run over to the run that resumes it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from semblant.datatypes.results import Report
from semblant.execution.preemption import PreemptedError


class PreemptedRunError(PreemptedError):
    """A run of `index` was preempted. `report` counts the work that it committed."""

    def __init__(self, report: Report) -> None:
        self.report = report


@contextmanager
def attach_report_on_preemption(report: Report) -> Iterator[None]:
    """Convert a PreemptedError in the block to a PreemptedRunError with `report`."""
    try:
        yield
    except PreemptedError:
        raise PreemptedRunError(report) from None


def merge_reports(preempted: Report, resumed: Report) -> Report:
    """Return the report of both runs as one. `resumed` has scanned every root of `preempted`."""
    stored_file_count = preempted.added + preempted.updated + preempted.moved
    return replace(
        resumed,
        added=preempted.added + resumed.added,
        updated=preempted.updated + resumed.updated,
        moved=preempted.moved + resumed.moved,
        unchanged=max(0, resumed.unchanged - stored_file_count),
        missing=preempted.missing + resumed.missing,
        examined=preempted.examined + resumed.examined,
        measured=preempted.measured + resumed.measured,
        upgraded=preempted.upgraded + resumed.upgraded,
        analyzed=dict(Counter(preempted.analyzed) + Counter(resumed.analyzed)),
        notes=list(dict.fromkeys(preempted.notes + resumed.notes)),
        labels=resumed.labels or preempted.labels,
        metadata=resumed.metadata or preempted.metadata,
        device=resumed.device or preempted.device,
    )

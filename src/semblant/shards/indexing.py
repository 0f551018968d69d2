"""Run `index` on a sharded library. The coordinator assigns the files, and each shard writes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from semblant.analysis.job_queue import JobQueue
from semblant.common.paths import encode_real_path
from semblant.datatypes.results import Report
from semblant.encoding import Space
from semblant.errors import InputError
from semblant.ingest.options import IndexOptions
from semblant.ingest.partial_reports import PreemptedRunError
from semblant.ingest.roots import MissingRoots, match_root_spelling
from semblant.ingest.run import index_directories
from semblant.ingest.scan import DirectoryScan
from semblant.media.exclusions import ExclusionRules
from semblant.media.walk import walk_directory_tree
from semblant.shards.assignment import FileAssigner
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.shards.spool import clear_spool, load_assigned_files
from semblant.shards.summaries import add_counts, sum_attributes
from semblant.shards.teaching import synchronize_custom_concepts
from semblant.storage.database import open_writer
from semblant.storage.files import FileRepository, decode_path
from semblant.storage.frames import get_video_file_sizes
from semblant.storage.pictures import get_max_picture_id, list_picture_repositories

_UNSUPPORTED_OPTION_REASONS = {
    "labels": "`labels=` is matched with all files at once",
    "metadata": "`metadata=` is matched with all files at once",
    "faces": "`faces=True` clusters the faces of all pictures at once",
}


class _ScanState(NamedTuple):
    """What is known before a scan, with the requested roots and patterns added."""

    roots: set[bytes]
    new_roots: set[bytes]
    walk_roots: set[bytes]
    exclusions: set[tuple[bytes, bytes]]  # a root and a pattern
    missing_roots: MissingRoots
    video_sizes: set[int]  # only for a scan without videos
    max_picture_id: int


class _ShardRun(NamedTuple):
    report: Report
    is_preempted: bool = False


def reject_unsupported_options(options: IndexOptions) -> None:
    """Raise InputError if `options` request something that shards cannot do apart."""
    reasons = [text for name, text in _UNSUPPORTED_OPTION_REASONS.items() if getattr(options, name)]
    if options.method != "default":
        reasons.append("`method=` is fitted to all pictures at once")
    if reasons:
        raise InputError(f"{reasons[0]}, so a sharded library does not support it.")


def index_shards(group: ShardGroup, directories: Sequence[Path], options: IndexOptions) -> Report:
    """Index `directories`, or all known roots. The caller holds the library's writer lock.

    Raise ClusterError if a shard is missing. If it fails midway, the others finish first.
    """
    options = replace(options, ray=None, shards=None, faces=None)
    roots = [encode_real_path(directory) for directory in directories]
    library_path = encode_real_path(group.library_path)
    state = _merge_scan_states(group.call_all(_prepare_scan, library_path, roots, options))
    synchronize_custom_concepts(group)
    assigner = _assign_files(group, state, options.videos)
    # If the run ends before a shard starts, that shard must still know what it has yet to index.
    unfinished_roots = state.walk_roots if assigner.hashed_count else set()
    group.call_all(_store_roots, state.roots, state.exclusions, unfinished_roots)
    # Other processes must select this model as soon as the first picture is committed.
    spaces = tuple(dict.fromkeys([*group.layout.spaces, group.models.encoder.space]))
    group.update_layout(spaces=spaces)
    arguments = library_path, roots, replace(options, exclude=()), state.missing_roots
    runs = group.call_indexes(
        _index_assigned_files, dict.fromkeys(range(group.layout.count), arguments), is_long=True
    ).values()
    used_spaces = set(chain(*group.call_all(_list_used_spaces)))
    group.update_layout(spaces=tuple(space for space in spaces if space in used_spaces))
    report = _merge_reports([run.report for run in runs], assigner.replaced_count)
    if any(run.is_preempted for run in runs):
        raise PreemptedRunError(report)
    return report


def _merge_scan_states(states: Sequence[_ScanState]) -> _ScanState:
    """Return the state of the library. After an interruption, the shards may differ in theirs.

    A new root that is a missing one at another path gets its exclude patterns.
    """
    missing_roots = states[0].missing_roots
    for state in states[1:]:
        missing_roots.add_roots(state.missing_roots)
    new_roots = set.intersection(*(state.new_roots for state in states))
    inherited_exclusions = {
        (root, pattern)
        for root in new_roots
        for pattern in missing_roots.find_exclude_patterns(root)
    }
    return _ScanState(
        roots=set.union(*(state.roots for state in states)),
        new_roots=new_roots,
        walk_roots=set.union(*(state.walk_roots for state in states)),
        exclusions=inherited_exclusions.union(*(state.exclusions for state in states)),
        missing_roots=missing_roots,
        video_sizes=set.union(*(state.video_sizes for state in states)),
        max_picture_id=max(state.max_picture_id for state in states),
    )


def _assign_files(group: ShardGroup, state: _ScanState, includes_videos: bool) -> FileAssigner:
    """Fill each shard's spool, and return the closed assigner, which has the counts."""
    exclusions = ExclusionRules(sorted(state.exclusions))
    library_path = encode_real_path(group.library_path)
    with closing(FileAssigner(group, includes_videos, state.video_sizes)) as assigner:
        for root in sorted(state.walk_roots):
            assigner.assign_listings(root, walk_directory_tree(root, library_path, exclusions))
        assigner.reserve_ids(state.max_picture_id + 1)
    return assigner


def _merge_reports(reports: Sequence[Report], replaced_count: int) -> Report:
    """Return the sum of `reports`, in which `replaced_count` files were both missing and added."""
    count_names = [field.name for field in fields(Report) if field.type is int]
    counts = sum_attributes(reports, count_names)
    added_count = min(replaced_count, counts["added"])
    skipped = set(chain(*(report.skipped for report in reports)))
    return replace(
        Report(**counts),
        added=counts["added"] - added_count,
        updated=counts["updated"] + added_count,
        missing=max(0, counts["missing"] - added_count),
        cloud_only=reports[0].cloud_only,  # every shard lists them all
        skipped=sorted(skipped, key=lambda file: file.path),
        offline=sorted(set(chain(*(report.offline for report in reports)))),
        notes=list(dict.fromkeys(chain(*(report.notes for report in reports)))),
        device=next(filter(None, (report.device for report in reports)), None),
        analyzed=add_counts(report.analyzed for report in reports),
    )


def _prepare_scan(
    shard: Shard, library_path: bytes, roots: Sequence[bytes], options: IndexOptions
) -> _ScanState:
    """Validate `roots` and return the shard's state. Nothing is committed."""
    with open_writer(shard.path, create=False) as db, closing(JobQueue()) as queue:
        clear_spool(shard)
        files = FileRepository(db)
        known_roots = files.get_root_directories()
        missing_roots = MissingRoots(files)
        scan = DirectoryScan(files, 0, library_path, queue, queue, shard.progress)
        roots = [match_root_spelling(root, known_roots) for root in roots]
        walk_roots = scan.register_roots(roots, options.exclude)
        return _ScanState(
            roots=known_roots.union(roots),
            new_roots=set(roots) - known_roots,
            walk_roots=set(walk_roots),
            exclusions=set(files.list_exclusions()),
            missing_roots=missing_roots,
            video_sizes=set() if options.videos else get_video_file_sizes(db),
            max_picture_id=get_max_picture_id(db),
        )


def _store_roots(
    shard: Shard,
    roots: set[bytes],
    exclusions: set[tuple[bytes, bytes]],
    unfinished_roots: set[bytes],
) -> None:
    """Add `roots`, replace the patterns with `exclusions`, and mark `unfinished_roots`."""
    with open_writer(shard.path, create=False) as db:
        files = FileRepository(db)
        for root in roots:
            files.add_root_directory(root)
            files.update_exclusions(root, [b""])
        for root, pattern in exclusions:
            files.update_exclusions(root, [pattern])
        for root in unfinished_roots:
            files.set_unfinished(root, True)
        db.commit()


def _index_assigned_files(
    shard: Shard,
    library_path: bytes,
    roots: Sequence[bytes],
    options: IndexOptions,
    missing_roots: MissingRoots,
) -> _ShardRun:
    directories = list(map(decode_path, roots))
    assigned_files = load_assigned_files(shard, missing_roots, library_path)
    try:
        report = index_directories(
            shard.path, directories, options, shard.models, shard.progress, None, assigned_files
        )
    except PreemptedRunError as error:
        return _ShardRun(error.report, is_preempted=True)
    finally:
        clear_spool(shard)
    return _ShardRun(report)


def _list_used_spaces(shard: Shard) -> list[Space]:
    with shard.open_session() as session:
        return [each.space for each in list_picture_repositories(session.db) if each.slot_count]

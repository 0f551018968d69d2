"""Collect each picture's paths, fields and concepts for exports."""

from collections.abc import Iterator, Sequence

from semblant.common.batching import iterate_batches
from semblant.datatypes.hits import Hit
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, ConceptFact, ExportRecord
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME
from semblant.filters.fields import USER_FIELDS, list_fields
from semblant.progress import OnProgress, Progress
from semblant.session.field_values import get_analyzer_values
from semblant.session.people import (
    compute_people_examined_mask,
    get_appearances,
    join_names,
    list_picture_appearances,
)
from semblant.session.picture_facts import get_picture_facts
from semblant.session.read_session import ReadSession
from semblant.session.text_column import get_frame_texts
from semblant.session.user_fields import get_user_field_values
from semblant.session.video_facts import merge_frame_facts, merge_frame_values
from semblant.storage.catalogue_values import ROW_ID_FIELD, get_catalogue_rows
from semblant.storage.fields import iterate_picture_fields
from semblant.storage.pictures import count_pictures

_EXPORT_BATCH_SIZE = 512


def iterate_export_batches(
    session: ReadSession,
    hits: Sequence[Hit] | None,
    progress: OnProgress,
    min_confidence: float = ABSENCE_THRESHOLD,
    *,
    include_coordinates: bool = False,
    picture_ids: Sequence[int] | None = None,
) -> Iterator[list[ExportRecord]]:
    """Yield batches of records for `hits` in their order, or else `picture_ids`, or else all.

    A hit's path is the first of its record. Predictions below `min_confidence` are omitted.
    """
    hit_paths = {hit.id: hit.path for hit in hits or ()}
    if hits is not None:
        picture_ids = list(hit_paths)
    pictures = iterate_picture_fields(
        session.db, session.pictures.space_id, picture_ids, include_coordinates=include_coordinates
    )
    total_count = count_pictures(session.db) if picture_ids is None else len(picture_ids)
    exported_count = 0
    corrections = session.tag_corrections
    inferred_mask = session.inferred_mask
    detected_mask = session.detected_mask
    examined_mask = session.get_cached(compute_people_examined_mask)
    pending_people_mask = session.frames.mark_any_frame(~examined_mask)
    catalogue_fields = [
        field for field in list_fields(session.library_taxonomy) if field.source == "catalogue"
    ]
    for batch in iterate_batches(pictures, _EXPORT_BATCH_SIZE):
        slots = [picture.slot for picture in batch]
        facts_by_slot = get_picture_facts(session, slots, min_confidence)
        catalogue_rows = get_catalogue_rows(session.db, [picture.id for picture in batch])
        analyzer_values = get_analyzer_values(session, slots)
        people_by_slot = dict(zip(slots, list_picture_appearances(session, slots), strict=True))
        user_values = {field: get_user_field_values(session, field, slots) for field in USER_FIELDS}
        records = []
        for slot, picture_id, digest, paths, fields in batch:
            facts, model_facts, rules = facts_by_slot[slot]
            catalogue_row = catalogue_rows[picture_id]
            fields |= analyzer_values[slot]
            fields["people"] = join_names(people_by_slot[slot])
            fields |= {field.key: values.get(slot) for field, values in user_values.items()}
            for field in catalogue_fields:
                fields[field.key] = field.value_type.decode_value(catalogue_row.get(field.name))
            if hit_path := hit_paths.get(picture_id):
                paths.sort(key=hit_path.__ne__)  # False sorts first
            records.append(
                ExportRecord(
                    picture_id,
                    digest,
                    paths,
                    fields,
                    catalogue_row.get(ROW_ID_FIELD),
                    facts,
                    model_facts,
                    [rule.id for rule in rules],
                    is_tagged=bool(inferred_mask[slot]),
                    has_detections=bool(detected_mask[slot]),
                    people=people_by_slot[slot],
                    has_pending_people=bool(pending_people_mask[slot]),
                    slot=slot,
                    added_concepts=corrections.list_concepts(slot, is_present=True),
                    rejected_concepts=corrections.list_concepts(slot, is_present=False),
                )
            )
        if session.frames:
            records = [
                _add_frames(session, record, slot, min_confidence)
                if session.frames.video_mask[slot]
                else record
                for record, slot in zip(records, slots, strict=True)
            ]
        yield records
        exported_count += len(batch)
        progress(Progress("Exporting", exported_count, total_count, "pictures"))


def _add_frames(
    session: ReadSession, record: ExportRecord, video_slot: int, min_confidence: float
) -> ExportRecord:
    """Return a video's `record` with its frames, and with their merged facts without boxes."""
    slots = session.frames.list_slots(video_slot)
    facts_by_slot = get_picture_facts(session, slots, min_confidence)
    analyzer_values = get_analyzer_values(session, slots)
    texts = get_frame_texts(session, slots)
    people_by_slot = get_appearances(session, slots)
    examined_mask = session.get_cached(compute_people_examined_mask)
    frames = tuple(
        record._replace(
            fields=analyzer_values[slot] | {TEXT_ANALYZER_NAME: texts[slot]},
            facts=facts_by_slot[slot].facts,
            model_facts=facts_by_slot[slot].model_facts,
            is_tagged=bool(session.inferred_mask[slot]),
            has_detections=bool(session.detected_mask[slot]),
            people=people_by_slot[slot],
            has_pending_people=not examined_mask[slot],
            time=time,
        )
        for slot, time in zip(slots, session.frames.get_times(slots), strict=True)
    )

    def merge_facts(facts_by_frame: list[list[ConceptFact]]) -> list[ConceptFact]:
        return [fact._replace(box=None) for fact, _ in merge_frame_facts(facts_by_frame)]

    model_facts = merge_facts([frame.model_facts or [] for frame in frames])
    return record._replace(
        fields=record.fields | merge_frame_values(list(analyzer_values.values())),
        facts=merge_facts([frame.facts for frame in frames]),
        model_facts=None if record.model_facts is None else model_facts,
        has_detections=all(frame.has_detections for frame in frames),
        frames=frames,
    )

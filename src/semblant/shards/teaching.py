"""Teach concepts across shards. Shard 0 defines them, and the others copy its definitions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.hits import Hit
from semblant.datatypes.results import Taught
from semblant.encoding import Encoding
from semblant.errors import InputError
from semblant.media.decode import PictureSource
from semblant.shards.group import ShardGroup
from semblant.shards.owners import call_owner
from semblant.shards.shard import Shard
from semblant.storage.database import GROWTH_MESSAGE, translate_storage_errors
from semblant.storage.permissions import PRIVATE_FILE_MODE
from semblant.teaching import commands


def teach_shards(
    group: ShardGroup,
    label: str,
    examples: Sequence[PictureSource | Hit | int],
    is_a: str | None,
    options: dict[str, bool],
) -> Taught:
    """Run `teach_concept` with its keyword `options` for all shards, which must be available."""
    commands.check_example_count(len(examples))
    with _hold_teaching_lock(group):
        encodings = [call_owner(group, example, _encode_example) for example in examples]
        taught = group.call_one(0, _teach_concept, label, encodings, is_a, options)
        _copy_custom_concepts(group)
        return replace(taught, pictures=sum(group.call_all(_count_pictures, taught.concept)))


def unteach_shards(group: ShardGroup, label: str) -> None:
    with _hold_teaching_lock(group):
        group.call_one(0, _unteach_concept, label)
        _copy_custom_concepts(group)


def synchronize_custom_concepts(group: ShardGroup) -> None:
    """Give all shards the concepts of shard 0, which completes any interrupted teaching."""
    with _hold_teaching_lock(group):
        _copy_custom_concepts(group)


def list_custom_concepts(shard: Shard) -> list[CustomConcept]:
    with shard.open_session() as session:
        return session.custom_concepts


def replace_custom_concepts(shard: Shard, custom_concepts: list[CustomConcept]) -> None:
    commands.replace_custom_concepts(shard.path, custom_concepts, shard.models, shard.progress)


@contextmanager
def _hold_teaching_lock(group: ShardGroup) -> Iterator[None]:
    """Wait for any other teaching command, and require that all shards answer."""
    from filelock import FileLock

    if group.layout.is_growing:
        raise InputError(GROWTH_MESSAGE)
    lock = FileLock(group.library_path / "teaching.lock", mode=PRIVATE_FILE_MODE)
    with translate_storage_errors(group.library_path), lock:
        group.call_all(list_custom_concepts)
        yield


def _copy_custom_concepts(group: ShardGroup) -> None:
    group.call_all(replace_custom_concepts, group.call_one(0, list_custom_concepts))


def _encode_example(shard: Shard, example: PictureSource | Hit | int) -> Encoding:
    shard.models.encoder.prepare(shard.progress)
    with shard.open_session() as session:
        return commands.encode_example(session, example)


def _teach_concept(
    shard: Shard, label: str, encodings: list[Encoding], is_a: str | None, options: dict[str, bool]
) -> Taught:
    return commands.teach_concept(
        shard.path, label, encodings, is_a, shard.models, shard.progress, **options
    )


def _unteach_concept(shard: Shard, label: str) -> None:
    commands.unteach_concept(shard.path, label, shard.models, shard.progress)


def _count_pictures(shard: Shard, concept: str) -> int:
    with shard.open_session() as session:
        return commands.count_concept_pictures(session, concept)

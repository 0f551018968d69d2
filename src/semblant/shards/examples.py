"""Encode a query's examples once, in the shards that hold them, for all shards to search with."""

from typing import NamedTuple

import numpy as np

from semblant.datatypes.box import Box
from semblant.datatypes.hits import Hit
from semblant.media.decode import PictureSource
from semblant.progress import OnProgress
from semblant.ranking.terms import QueryTerm
from semblant.search.example import QueryExample, combine_terms
from semblant.search.example_set import ExampleSet
from semblant.search.query import Example, SearchQuery
from semblant.session.read_session import ReadSession
from semblant.shards.group import ShardGroup
from semblant.shards.owners import call_owner
from semblant.shards.shard import Shard


class EncodedExample(NamedTuple):
    """An example's query term, and the ids of the pictures and frames that are the example."""

    term: QueryTerm
    own_ids: list[int]  # they are no hits
    identical_ids: list[int]  # at most one, which has the example's content


class SuppliedExamples:
    """The `Examples` of a shard's `session`, from the `examples` that any shards encoded."""

    def __init__(self, session: ReadSession, examples: list[EncodedExample]) -> None:
        self._examples = examples
        self._get_slots_by_id = session.pictures.get_slots_by_picture_id
        identical_ids = examples[0].identical_ids if len(examples) == 1 else []
        self.identical_slot = next(iter(self._get_slots_by_id(identical_ids).values()), None)

    def list_own_slots(self) -> list[int]:
        own_ids = [picture_id for example in self._examples for picture_id in example.own_ids]
        return list(self._get_slots_by_id(own_ids).values())

    def create_query_term(self, progress: OnProgress) -> QueryTerm:
        return combine_terms([example.term for example in self._examples])


def encode_examples(group: ShardGroup, query: SearchQuery) -> list[EncodedExample]:
    """Return the encoded examples of `query`. Raise InputError for an invalid one."""
    examples = query.like or ()
    pictures = [example for example in examples if not isinstance(example, np.ndarray)]
    if len(pictures) < len(examples):
        return [call_owner(group, None, _encode_vectors, examples)]
    return [call_owner(group, each, _encode_picture, query.box, query.time) for each in pictures]


def _encode_vectors(shard: Shard, _: None, examples: tuple[Example, ...]) -> EncodedExample:
    with shard.open_session() as session:
        term = ExampleSet(examples, session).create_query_term(shard.progress)
    return EncodedExample(term, [], [])


def _encode_picture(
    shard: Shard, picture: PictureSource | Hit | int, box: Box | None, time: float | None
) -> EncodedExample:
    with shard.open_session() as session:
        example = QueryExample(picture, box, session, time)
        identical_slots = [] if example.identical_slot is None else [example.identical_slot]
        own_ids, _ = session.pictures.get_ids_and_sizes(list(map(int, example.list_own_slots())))
        identical_ids, _ = session.pictures.get_ids_and_sizes(list(map(int, identical_slots)))
        return EncodedExample(example.create_query_term(shard.progress), own_ids, identical_ids)

"""Run a query on all shards, and repeat it until they have read it in the same way.

They need the same vocabulary, the same library facts, and the embeddings of the texts that remain
of the query. Only the coordinator encodes those. Most queries take one round.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar, cast

from semblant.errors import InputError
from semblant.session.cache import SessionCache, UserVocabulary
from semblant.session.library_facts import FactKey, FactLog
from semblant.session.read_session import ReadSession
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.storage.keywords import list_person_names, list_user_concepts
from semblant.vision.encoder import EncodedText, Encoder

Result = TypeVar("Result")


class _MissingTextError(Exception):
    """The argument is a text that the coordinator has yet to encode."""


class _SuppliedTextEncoder:
    """An `Encoder` that delegates to `encoder`, but takes texts only from `encoded_texts`."""

    def __init__(self, encoder: Encoder, encoded_texts: dict[str, EncodedText]) -> None:
        self._encoder = encoder
        self._encoded_texts = encoded_texts

    def encode_text(self, text: str) -> EncodedText:
        if text not in self._encoded_texts:
            raise _MissingTextError(text)
        return self._encoded_texts[text]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)


@dataclass
class _QueryContext:
    """What the coordinator has established for a query so far."""

    vocabulary_version: int | None
    # After one update, an older vocabulary is accepted, because `index` may change it continually.
    has_updated_vocabulary: bool = False
    facts: dict[FactKey, Any] = field(default_factory=dict)
    encoded_texts: dict[str, EncodedText] = field(default_factory=dict)


@dataclass
class _Reply(Generic[Result]):
    """A shard's attempt at a query. It has a `result` unless it needs something."""

    result: Result | None = None
    needs_vocabulary: bool = False
    missing_text: str | None = None
    facts: dict[FactKey, Any] | None = None  # its own, that it used; None if it has no picture


class _VocabularyUpdate(NamedTuple):
    version: int
    vocabulary: UserVocabulary


class Consensus:
    """Runs the steps of one query on `group`. `text` is the query's, if it has one."""

    def __init__(self, group: ShardGroup, text: str | None = None) -> None:
        self._group = group
        self._context = _QueryContext(group.memory.vocabulary_version)
        if text is not None:
            self._encode_text(text)

    def call_available(self, function: Callable[..., Result], *arguments: Any) -> dict[int, Result]:
        """Return `function(shard, session, *arguments)` of each shard that answers."""
        group = self._group
        while True:
            try:
                replies = group.call_available(_attempt_query, self._context, function, arguments)
            except InputError as error:
                if group.problems:  # a missing shard may define the word that was rejected
                    raise type(error)(f"{error} {group.describe_problems()}") from None
                raise
            if any(reply.needs_vocabulary for reply in replies.values()):
                self._update_vocabulary()
            elif not self._merge_facts([reply.facts for reply in replies.values()]):
                missing_texts = {reply.missing_text for reply in replies.values()} - {None}
                if not missing_texts:
                    return {index: cast(Result, reply.result) for index, reply in replies.items()}
                for text in missing_texts:
                    self._encode_text(cast(str, text))

    def call_all(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Return the result of every shard, or raise ClusterError."""
        results = self.call_available(function, *arguments)
        self._group.require_all_shards()
        return list(results.values())

    def _encode_text(self, text: str) -> None:
        encoder = self._group.models.encoder
        encoder.prepare(self._group.progress)
        self._context.encoded_texts[text] = encoder.encode_text(text)

    def _update_vocabulary(self) -> None:
        """Send the union of the shards' vocabularies to each of them."""
        group = self._group
        own_vocabularies = group.call_available(_read_own_vocabulary)
        concept_rows, person_names = zip(*own_vocabularies.values(), strict=True)
        rows_by_name = {row[0]: row for row in chain(*concept_rows)}
        vocabulary = UserVocabulary(
            tuple(sorted(rows_by_name.values())), tuple(sorted(set(chain(*person_names))))
        )
        update = _VocabularyUpdate(secrets.randbits(63), vocabulary)
        arguments = {index: (update, own) for index, own in own_vocabularies.items()}
        group.call_indexes(_set_vocabulary, arguments, is_required=False)
        group.memory.vocabulary_version = self._context.vocabulary_version = update.version
        self._context.has_updated_vocabulary = True

    def _merge_facts(self, logs: list[dict[FactKey, Any] | None]) -> bool:
        """Merge the facts that the shards used. Return whether any used a different value."""
        used_facts = [log for log in logs if log is not None]
        if all(log == used_facts[0] for log in used_facts):
            return False
        keys = list(dict.fromkeys(chain(*used_facts)))
        shard_values = filter(None, self._group.call_available(_read_facts, keys).values())
        facts = self._context.facts
        for key, *values in zip(keys, *shard_values, strict=True):
            get_fact, _ = key
            facts[key] = get_fact.merge_values(values)
        return any(facts[key] != value for log in used_facts for key, value in log.items())


def _attempt_query(
    shard: Shard,
    context: _QueryContext,
    function: Callable[..., Result],
    arguments: tuple[Any, ...],
) -> _Reply[Result]:
    with shard.open_session() as session:
        if not _has_current_vocabulary(shard, session, context):
            return _Reply(needs_vocabulary=True)
        encoder = _SuppliedTextEncoder(shard.models.encoder, context.encoded_texts)
        session.models = shard.models._replace(encoder=cast(Encoder, encoder))
        session.fact_log = FactLog(context.facts, {})
        facts = session.fact_log.local_values if session.has_files_mask.any() else None
        try:
            return _Reply(function(shard, session, *arguments), facts=facts)
        except _MissingTextError as error:
            return _Reply(missing_text=error.args[0], facts=facts)


def _has_current_vocabulary(shard: Shard, session: ReadSession, context: _QueryContext) -> bool:
    memory = shard.memory
    if memory.vocabulary_version is None:
        return False
    return context.has_updated_vocabulary or (
        memory.vocabulary_version == context.vocabulary_version
        and memory.own_vocabulary == session.get_cached(_query_own_vocabulary)
    )


def _query_own_vocabulary(session: ReadSession) -> UserVocabulary:
    return UserVocabulary(tuple(list_user_concepts(session.db)), list_person_names(session.db))


def _read_own_vocabulary(shard: Shard) -> UserVocabulary:
    with shard.open_session() as session:
        return session.get_cached(_query_own_vocabulary)


def _set_vocabulary(shard: Shard, update: _VocabularyUpdate, own: UserVocabulary) -> None:
    memory = shard.memory
    if memory.cache.vocabulary != update.vocabulary:
        memory.cache = SessionCache(update.vocabulary)
    memory.own_vocabulary = own
    memory.vocabulary_version = update.version


def _read_facts(shard: Shard, keys: list[FactKey]) -> list[Any] | None:
    """Return the shard's own value of each of `keys`, or None if it has no picture."""
    with shard.open_session() as session:
        if not session.has_files_mask.any():
            return None
        return [get_fact(session, *arguments) for get_fact, arguments in keys]

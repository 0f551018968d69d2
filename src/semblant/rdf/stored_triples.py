"""Find the triples that a store has about particular pictures."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode, Quad, Store

from semblant.rdf import RDF_PREFIXES
from semblant.rdf.terms import get_concept_iri

_ID_PROPERTY = NamedNode(f"{RDF_PREFIXES['sem']}id")
_FILE_PROPERTY = NamedNode(f"{RDF_PREFIXES['sem']}file")
# Together, these link a picture to each concept of its facts, and to all their ancestors.
_CONCEPT_PROPERTIES = (
    NamedNode(f"{RDF_PREFIXES['rdf']}type"),
    NamedNode(f"{RDF_PREFIXES['sem']}mayShow"),
)


class StoredPictures:
    """The pictures `picture_ids` in the store `directory`, which may lack some of them."""

    def __init__(self, directory: Path, picture_ids: Iterable[int]) -> None:
        self._store = Store.read_only(str(directory))
        self._pictures: set[NamedNode] = {
            triple.subject
            for picture_id in picture_ids
            for triple in self._match_triples(None, _ID_PROPERTY, Literal(picture_id))
            if isinstance(triple.subject, NamedNode)
        }

    def iterate_triples(self) -> Iterator[Quad]:
        """Yield the triples of the pictures, their files, their fragments and their blank nodes."""
        for picture in self._pictures:
            fragment_prefix = f"{picture.value}#"
            subjects: list[NamedNode | BlankNode] = [picture]
            visited_nodes = set(subjects)
            while subjects:
                for triple in self._match_triples(subjects.pop(), None, None):
                    yield triple
                    node = triple.object
                    if not isinstance(node, NamedNode | BlankNode) or node in visited_nodes:
                        continue
                    if (
                        isinstance(node, BlankNode)
                        or node.value.startswith(fragment_prefix)
                        or triple.predicate == _FILE_PROPERTY
                    ):
                        visited_nodes.add(node)
                        subjects.append(node)

    def is_concept_used_elsewhere(self, concept: str) -> bool:
        """Return whether any other picture of the store has `concept` or a descendant."""
        concept_node = NamedNode(get_concept_iri(concept))
        subjects = (
            triple.subject
            for predicate in _CONCEPT_PROPERTIES
            for triple in self._match_triples(None, predicate, concept_node)
        )
        # A video's frame is a fragment of its IRI.
        return any(
            NamedNode(subject.value.partition("#")[0]) not in self._pictures
            for subject in subjects
            if isinstance(subject, NamedNode)
        )

    def _match_triples(
        self,
        subject: NamedNode | BlankNode | None,
        predicate: NamedNode | None,
        value: NamedNode | Literal | None,
    ) -> Iterator[Quad]:
        return self._store.quads_for_pattern(subject, predicate, value, DefaultGraph())

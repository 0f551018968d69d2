"""Implement `answer`: look up the visual words of hits in the ontology and in the RDF."""

from pathlib import Path

from semblant.datatypes.hits import Hits
from semblant.datatypes.results import Answer, VisualWordAnnotation
from semblant.errors import InputError
from semblant.ontology.definitions import find_definition
from semblant.progress import OnProgress
from semblant.rdf.library_graph import query_library_graph
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.vision.model_pair import ModelPair


def answer_hits(library: Path, hits: Hits, models: ModelPair, progress: OnProgress) -> Answer:
    """Return the definitions of the visual words of `hits`, and the paths with all or any of them.

    The paths come from running `hits.sparql_and` and `hits.sparql`. Raise InputError unless `hits`
    is a `Hits`.
    """
    if not isinstance(hits, Hits):
        raise InputError("The ontology answers the hits of a search, as `search` returned them.")
    with open_reader(library) as db:
        taxonomy = ReadSession(library, db, models).library_taxonomy.taxonomy
    concepts = [taxonomy[name] for name in hits.concepts if name in taxonomy]
    annotations = tuple(
        VisualWordAnnotation(
            concept.label,
            concept.name,
            concept.synonyms,
            taxonomy.get_hypernym_labels(concept.name),
            find_definition(concept),
        )
        for concept in concepts
    )

    def query_paths(query: str) -> tuple[Path, ...]:
        rows = query_library_graph(library, query, None, models, progress)
        return tuple(sorted(Path(row["path"]) for row in rows))

    return Answer(annotations, query_paths(hits.sparql_and), query_paths(hits.sparql))

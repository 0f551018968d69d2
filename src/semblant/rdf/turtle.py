"""Write the ontology and the pictures as Turtle, the source of every other RDF format."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import count, starmap
from pathlib import Path

from semblant.datatypes.dates import get_last_second, has_time_of_day
from semblant.datatypes.field import Field
from semblant.datatypes.predictions import (
    PRESENCE_THRESHOLD,
    ConceptFact,
    ExportRecord,
    PersonAppearance,
)
from semblant.filters.fields import list_fields
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.taxonomy import Concept
from semblant.rdf import RDF_PREFIXES
from semblant.rdf.catalogue_cells import format_text_cell
from semblant.rdf.dublin_core import format_date_literal, get_dublin_core_term
from semblant.rdf.iris import IriGenerator
from semblant.rdf.terms import (
    format_concept_term,
    format_field_literal,
    format_field_property,
    format_measure_literal,
    format_period_end_property,
    format_string_literal,
)

TURTLE_PREFIXES = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in RDF_PREFIXES.items())

_MAX_CACHED_CONCEPTS = 10_000
_WORDNET_NAMESPACE = "http://wordnet-rdf.princeton.edu/wn30/"
_LABEL_FILE_IRI_TEMPLATE = "<urn:semblant:labels:{}>"
_MEDIA_FRAGMENTS_IRI = "<http://www.w3.org/TR/media-frags/>"
_OBJECT_PROPERTIES = {
    "file": "A file with the picture's bytes",
    "frame": "A sampled frame of a video",
    "shows": "A concept that is present in a frame",
    "annotation": "A concept that is present, with its place",
    "person": "A named person in the picture, with the name as rdfs:label",
    "pending": "sem:people, until the picture's metadata and faces have been read",
    "mayShow": "A concept that is neither present nor absent",
    "lacks": "A concept that the user marked wrong, with all its descendants",
    "examinedBy": "sem:encoder or sem:detector, once it has looked; sem:user, for labels",
    "labelledBy": "A label file that lists the picture",
    "settles": "A concept whose absence a label file can show",
    "opinion": "An annotation by the models, whatever the user said of the picture",
    "modelsMayShow": "A concept that the models do not rule out, whatever the user said",
}
_DATATYPE_PROPERTIES = {
    "id": "The picture's number in the library",
    "path": "The path of one of the picture's files",
    "location": "A file's path",
    "takenUntil": "The last second of a date taken that is only a year, a month or a day",
    "time": "Of a frame, in seconds",
    "confidence": "From 0 to 1",
    "source": "given by the user; or detected, inferred or taught. Of a person: face or metadata",
    "tally": "counted, uncounted, or repeated from another annotation",
    "area": "The share of the picture that the box covers, from 0 to 1",
    "x": "The centre, in pixels from the left",
    "y": "The centre, in pixels from the top",
}

PropertyValues = dict[str, list[str]]


def generate_ontology_turtle(
    library_taxonomy: LibraryTaxonomy,
    covered_concepts: Mapping[int, Iterable[str]],
    include_coordinates: bool,
) -> Iterator[str]:
    """Yield a chunk of Turtle for each property, concept and label file. No two share a triple.

    `covered_concepts` has, by the import id of each label file, the concepts that it can rule out.
    Concepts that exist only as keywords are left to `generate_keyword_turtle`.
    """
    fields = list_fields(library_taxonomy, include_coordinates=include_coordinates)
    yield from _generate_schema(fields)
    for concept in library_taxonomy.taxonomy:
        if not library_taxonomy.is_keyword_only(concept.name):
            yield _format_concept(concept)
    for import_id, names in covered_concepts.items():
        properties = {"a": ["dcmitype:Dataset"], "sem:settles": map(format_concept_term, names)}
        yield _format_subject(_LABEL_FILE_IRI_TEMPLATE.format(import_id), properties)


def generate_picture_turtle(
    library_taxonomy: LibraryTaxonomy,
    records: Iterable[ExportRecord],
    iri_generator: IriGenerator,
    include_coordinates: bool,
    used_concepts: set[str],
) -> Iterator[str]:
    """Yield a chunk of Turtle for each of `records`; then add their concepts to `used_concepts`.

    Each subject of a chunk is the picture, one of its files, a fragment of its IRI or a blank node.
    An update of the store relies on that to find a picture's old triples.
    """
    fields = list_fields(library_taxonomy, include_coordinates=include_coordinates)
    formatter = _PictureFormatter(library_taxonomy, fields, iri_generator)
    yield from map(formatter.format_picture, records)
    used_concepts |= formatter.used_concepts


def generate_keyword_turtle(
    library_taxonomy: LibraryTaxonomy, used_concepts: Iterable[str]
) -> Iterator[str]:
    """Yield a chunk for each keyword-only concept among `used_concepts` and their ancestors.

    Keywords are often people's names, so only those of the exported pictures are written.
    """
    taxonomy = library_taxonomy.taxonomy
    lineages = map(taxonomy.get_lineage, used_concepts)
    for name in sorted({name for lineage in lineages for name in lineage}):
        if library_taxonomy.is_keyword_only(name):
            yield _format_concept(taxonomy[name])


def _generate_schema(fields: Iterable[Field]) -> Iterator[str]:
    """Yield the structural properties, and a property for each of `fields`."""
    yield '\n<urn:semblant:ontology> a owl:Ontology ; dcterms:title "Semblant" .\n'
    yield "sem:Picture a owl:Class ; rdfs:subClassOf dcmitype:StillImage .\n"
    for kind, properties in (("Object", _OBJECT_PROPERTIES), ("Datatype", _DATATYPE_PROPERTIES)):
        for name, description in properties.items():
            comment = format_string_literal(description)
            yield f"sem:{name} a owl:{kind}Property ; rdfs:comment {comment} .\n"
    for field in fields:
        annotation_property = "rdfs:comment" if field.description else "rdfs:label"
        text = format_string_literal(field.description or field.name)
        term = format_field_property(field)
        may_have_iris = field.source == "catalogue" and field.value_type.kind == "text"
        property_type = "rdf:Property" if may_have_iris else "owl:DatatypeProperty"
        yield f"{term} a {property_type} ; {annotation_property} {text} .\n"


@lru_cache(_MAX_CACHED_CONCEPTS)  # each update of the store formats the whole ontology
def _format_concept(concept: Concept) -> str:
    """Return the statements that declare `concept` as an OWL class and a SKOS concept."""
    parents = [format_concept_term(name) for name in concept.parents]
    wordnet_iris = []
    if concept.wordnet_offset:
        wordnet_iris.append(f"<{_WORDNET_NAMESPACE}{concept.wordnet_offset:08}-n>")
    return _format_subject(
        format_concept_term(concept.name),
        {
            "a": ["owl:Class", "skos:Concept"],
            "rdfs:label": [format_string_literal(concept.label)],
            "skos:prefLabel": [format_string_literal(concept.label)],
            "skos:altLabel": map(format_string_literal, concept.synonyms),
            "rdfs:subClassOf": parents,
            "skos:broader": parents,
            "dcterms:hasPart": map(format_concept_term, concept.parts),
            "skos:closeMatch": wordnet_iris,
        },
    )


class _PictureFormatter:
    """Formats pictures as Turtle, and collects the concepts of their facts in `used_concepts`."""

    def __init__(
        self,
        library_taxonomy: LibraryTaxonomy,
        fields: Iterable[Field],
        iri_generator: IriGenerator,
    ) -> None:
        self.used_concepts: set[str] = set()
        self._fields = [(field, format_field_property(field)) for field in fields]
        self._iri_generator = iri_generator
        taxonomy = library_taxonomy.taxonomy
        self._get_lineage_terms = cache(
            lambda name: list(map(format_concept_term, taxonomy.get_lineage(name)))
        )

    def format_picture(self, record: ExportRecord) -> str:
        """Return the statements about the picture of `record`, its files and its annotations.

        The picture is explicitly an instance of its concepts and of all their ancestors.
        """
        iri, row_iri = self._iri_generator.create_iris(record)
        self.used_concepts.update(fact.concept for fact in record.facts)
        size = record.fields["width"], record.fields["height"]
        frames = {f"{_get_fragment_prefix(iri)}t={frame.time}": frame for frame in record.frames}
        # An export under a base IRI is for publication, so it has no local paths.
        if self._iri_generator.base_iri:
            paths_by_iri = {}
            path_property = {"sem:name": [format_string_literal(record.paths[0].name)]}
        else:
            paths_by_iri = {f"<{path.as_uri()}>": path for path in record.paths}
            path_property = {"sem:path": [format_string_literal(str(record.paths[0]))]}
        # Oxigraph stores a hexadecimal label as a number, and consecutive ones compress well.
        node_prefixes = (f"_:a{record.id:010x}{index:06x}" for index in count())
        present_classes, content, annotation_text = self._format_content(
            iri, record, size, node_prefixes
        )
        fields, catalogue_terms, embedded_terms = self._format_fields(record)
        properties: dict[str, Iterable[str]] = {
            "a": ["sem:Picture", *present_classes],
            "sem:id": [str(record.id)],
            **path_property,
            "sem:file": paths_by_iri,
            "sem:frame": [f"<{frame_iri}>" for frame_iri in frames],
            **content,
            **fields,
            **embedded_terms,
            **catalogue_terms,  # the catalogue overrides the file's metadata
        }
        chunks = [_format_subject(f"<{iri}>", properties)]
        if row_iri:
            row_properties = catalogue_terms | {"dcterms:hasPart": [f"<{iri}>"]}
            chunks.append(_format_subject(f"<{row_iri}>", row_properties))
        for file_iri, path in paths_by_iri.items():
            chunks.append(_format_file(file_iri, path))
        chunks.append(annotation_text)
        for frame_iri, frame in frames.items():
            chunks.append(self._format_frame(frame_iri, frame, size, node_prefixes))
        return "".join(chunks)

    def _format_frame(
        self, iri: str, frame: ExportRecord, size: tuple[int, int], node_prefixes: Iterator[str]
    ) -> str:
        """Return the statements about `frame`. Only its video is an instance of its concepts."""
        present_classes, content, annotation_text = self._format_content(
            iri, frame, size, node_prefixes
        )
        fields, _, _ = self._format_fields(frame)
        properties = {"sem:time": [f"{frame.time:.3f}"], "sem:shows": present_classes}
        return _format_subject(f"<{iri}>", {**properties, **content, **fields}) + annotation_text

    def _format_content(
        self, iri: str, record: ExportRecord, size: tuple[int, int], node_prefixes: Iterator[str]
    ) -> tuple[Iterable[str], dict[str, Iterable[str]], str]:
        """Return what the picture or frame `iri` shows, taking blank nodes from `node_prefixes`.

        The result is its present concepts, its other properties, and its annotations as Turtle.
        """
        model_facts = record.model_facts or ()
        fragment_prefix = _get_fragment_prefix(iri)
        annotations = _assign_annotation_iris(record.facts, fragment_prefix)
        opinions = _assign_annotation_iris(model_facts, f"{fragment_prefix}opinion")
        people = {
            f"<{fragment_prefix}person{number}>": appearance
            for number, appearance in enumerate(record.people, 1)
        }
        present_classes = self._collect_class_terms(annotations.values())
        possible_classes = self._collect_class_terms(record.facts)
        examiners = {
            "sem:encoder": record.is_tagged,
            "sem:detector": record.has_detections,
            "sem:user": record.model_facts is not None,
        }
        properties: dict[str, Iterable[str]] = {
            "sem:examinedBy": [term for term, has_examined in examiners.items() if has_examined],
            "sem:labelledBy": list(map(_LABEL_FILE_IRI_TEMPLATE.format, record.label_import_id)),
            "sem:mayShow": [term for term in possible_classes if term not in present_classes],
            "sem:lacks": list(map(format_concept_term, record.rejected_concepts)),
            "sem:annotation": annotations,
            "sem:opinion": opinions,
            "sem:person": people,
            "sem:pending": ["sem:people"] if record.has_pending_people else [],
            "sem:modelsMayShow": self._collect_class_terms(model_facts),
        }
        annotation_text = "".join(
            self._format_annotation(annotation_iri, fact, iri, size, next(node_prefixes))
            for annotation_iri, fact in (annotations | opinions).items()
        )
        people_text = "".join(starmap(_format_person, people.items()))
        return present_classes, properties, annotation_text + people_text

    def _format_fields(
        self, record: ExportRecord
    ) -> tuple[PropertyValues, PropertyValues, PropertyValues]:
        """Return three sets of properties for the fields of `record`.

        They are the values as conditions compare them, the Dublin Core terms from the catalogue,
        and the Dublin Core terms from the metadata that is embedded in the file.
        """
        fields: PropertyValues = {}
        catalogue_terms: PropertyValues = {}
        embedded_terms: PropertyValues = {}
        if record.catalogue_row_id:
            catalogue_terms["dcterms:identifier"] = [format_string_literal(record.catalogue_row_id)]
        for field, field_property in self._fields:
            if (value := record.fields.get(field.key)) is None:
                continue
            value_type = field.value_type
            if field.source == "catalogue" and value_type.kind == "text":
                exact_date = record.fields.get(f"field:{field.exact_date_name}")
                fields |= format_text_cell(field, value, exact_date)
                if term := get_dublin_core_term(field.name):
                    catalogue_terms.setdefault(term, []).extend(fields[field_property])
                continue
            is_date = value_type.kind == "date"
            literal = format_field_literal(value_type.normalize_value(value), is_date)
            fields[field_property] = [literal]
            if field.source == "catalogue" and (term := get_dublin_core_term(field.name)):
                term_literal = format_date_literal(value) if is_date else literal
                catalogue_terms.setdefault(term, []).append(term_literal)
            elif field.dublin_core_term and value_type.is_list:
                items = value.split(value_type.delimiter)
                embedded_terms[field.dublin_core_term] = list(map(format_string_literal, items))
            elif value_type.is_period and not has_time_of_day(value):
                last_second = format_field_literal(get_last_second(value), is_date)
                fields[format_period_end_property(field)] = [last_second]
                embedded_terms[field.dublin_core_term] = [format_date_literal(value)]
            elif field.dublin_core_term:
                embedded_terms[field.dublin_core_term] = [literal]
        return fields, catalogue_terms, embedded_terms

    def _collect_class_terms(self, facts: Iterable[ConceptFact]) -> dict[str, None]:
        """Return the terms of the concepts of `facts` and of their ancestors, as an ordered set."""
        return {term: None for fact in facts for term in self._get_lineage_terms(fact.concept)}

    def _format_annotation(
        self,
        subject: str,
        fact: ConceptFact,
        picture_iri: str,
        size: tuple[int, int],
        node_prefix: str,
    ) -> str:
        """Return `fact` as the Web Annotation `subject`, targeting its box or else the picture.

        The labels of its blank nodes start with `node_prefix`, which must be unique.
        """
        concept_term = self._get_lineage_terms(fact.concept)[0]
        common_statements = (
            f"{subject} a oa:Annotation ;\n"
            f"  oa:motivatedBy oa:classifying ; oa:hasBody {concept_term} ;\n"
            f'  sem:confidence {fact.confidence:.3f} ; sem:source "{fact.source}" ;'
            f' sem:tally "{fact.count_status}" ;'
        )
        if not fact.box:
            return f"{common_statements} oa:hasTarget <{picture_iri}> .\n"
        left, top, right, bottom = fact.box
        return f"""{common_statements} sem:x {(left + right) / 2} ; sem:y {(top + bottom) / 2} ;
  sem:area {format_measure_literal(fact.compute_area(*size))} ; oa:hasTarget {node_prefix}0 .
{node_prefix}0 a oa:SpecificResource ; oa:hasSource <{picture_iri}> ;
  oa:hasSelector {node_prefix}1 .
{node_prefix}1 a oa:FragmentSelector ; dcterms:conformsTo {_MEDIA_FRAGMENTS_IRI} ;
  rdf:value "xywh={left},{top},{right - left},{bottom - top}" .
"""


def _get_fragment_prefix(iri: str) -> str:
    """Return the start of the IRIs of the parts of `iri`, which may itself have a fragment."""
    return f"{iri}-" if "#" in iri else f"{iri}#"


def _assign_annotation_iris(
    facts: Iterable[ConceptFact], iri_prefix: str
) -> dict[str, ConceptFact]:
    """Return the `facts` that reach PRESENCE_THRESHOLD, keyed by `<PREFIXn>`.

    PREFIX is `iri_prefix`, and n is the position from 1 among all `facts`.
    """
    return {
        f"<{iri_prefix}{number}>": fact
        for number, fact in enumerate(facts, 1)
        if fact.confidence >= PRESENCE_THRESHOLD
    }


def _format_person(subject: str, appearance: PersonAppearance) -> str:
    """Return the statements that give `subject` a person's name and the center of the face."""
    properties = {
        "rdfs:label": [format_string_literal(appearance.name)],
        "sem:source": [f'"{appearance.source}"'],
        "sem:tally": ['"counted"' if appearance.box else '"uncounted"'],
    }
    if appearance.box:
        left, top, right, bottom = appearance.box
        properties |= {"sem:x": [str((left + right) / 2)], "sem:y": [str((top + bottom) / 2)]}
    return _format_subject(subject, properties)


def _format_file(subject: str, path: Path) -> str:
    """Return the statements that give the file `subject` its path, directory and name."""
    location = format_string_literal(str(path))
    directory = format_string_literal(path.parent.as_posix())
    name = format_string_literal(path.name)
    return f"{subject} sem:location {location} ;\n  sem:folder {directory} ; sem:name {name} .\n"


def _format_subject(subject: str, properties: Mapping[str, Iterable[str]]) -> str:
    """Return the statements about `subject`, omitting the `properties` that have no values.

    The subject, names and values must already be formatted as Turtle.
    """
    object_lists = ((name, ", ".join(values)) for name, values in properties.items())
    predicates = " ;\n  ".join(f"{name} {objects}" for name, objects in object_lists if objects)
    return f"\n{subject} {predicates} .\n"

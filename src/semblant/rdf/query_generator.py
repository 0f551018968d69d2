"""Generate SPARQL queries for a `where` condition, and for visual words."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from semblant.filters.syntax_tree import (
    PERSON_SOURCE,
    CompoundCondition,
    ConceptPredicate,
    Condition,
    CountPredicate,
    Negation,
    ObjectPredicate,
    PositionPredicate,
    RangePredicate,
    SubstringPredicate,
    list_condition_concepts,
    list_condition_fields,
    split_person_names,
    split_source_qualifier,
)
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.rdf import RDF_PREFIXES
from semblant.rdf.terms import (
    PREFIXES_BY_FIELD_SOURCE,
    format_cell_property,
    format_concept_term,
    format_field_literal,
    format_field_property,
    format_measure_literal,
    format_period_end_property,
    format_string_literal,
    format_timestamp_literal,
)
from semblant.rdf.text_folding import format_substring_test

if TYPE_CHECKING:
    from semblant.datatypes.field import Field

# Graph patterns that bind ?note to the annotations of each source qualifier. In a picture that the
# user has labelled, the annotations by the models are under sem:opinion.
_ANNOTATION_PATTERNS = {
    "": "{subject} sem:annotation ?note .",
    "given": '{subject} sem:annotation ?note . ?note sem:source "given" .',
    "detected": "{{ {subject} sem:opinion ?note }} UNION {{ {subject} sem:annotation ?note "
    "FILTER NOT EXISTS {{ {subject} sem:examinedBy sem:user }} }}",
    PERSON_SOURCE: "{subject} sem:person ?note .",
}
# Binds ?frame to each frame of a video, or to a still itself.
_FRAME_PATTERNS = (
    "OPTIONAL { ?image sem:frame ?videoFrame }",
    "BIND(COALESCE(?videoFrame, ?image) AS ?frame)",
)
_ALL_FRAMES_SUBQUERY = """{{
    SELECT ?file ({aggregate}(?holds) AS {variable}) WHERE {{
      {patterns}
      BIND(IF({expression}, 1, 0) AS ?holds)
    }} GROUP BY ?file
  }}"""
_COUNT_SUBQUERY = """OPTIONAL {{
    SELECT {subject} (SUM(IF(?tally = "counted", 1, 0)) AS ?counted{number})
      (SUM(IF({uncounted_test}, 1, 0)) AS ?uncounted{number})
    WHERE {{
      {kind_pattern}
      ?note {kind_property} ?kind ; sem:tally ?tally .
      {annotation_pattern}
    }} GROUP BY {subject}
  }}"""
_OBJECT_SUBQUERY = """OPTIONAL {{
    SELECT {subject} (MAX(IF({passes}, 1, 0)) AS ?anyPasses{number})
      (MIN(IF({fails}, 1, 0)) AS ?allFail{number})
    WHERE {{
      {kind_pattern}
      ?note oa:hasBody ?kind ; sem:tally ?tally ; sem:confidence ?confidence .
      {annotation_pattern}
      {area_pattern}
    }} GROUP BY {subject}
  }}"""
_AREA_PATTERN = "OPTIONAL { ?note sem:area ?area }"
_COUNTED_AREA_PATTERN = """OPTIONAL { ?note sem:area ?area ; sem:tally "counted" }
      FILTER(?tally != "repeated")"""
_POSITION_SUBQUERY = """OPTIONAL {{
    SELECT {subject} (MIN(?x) AS ?minx{number}) (MAX(?x) AS ?maxx{number})
      (MIN(?y) AS ?miny{number}) (MAX(?y) AS ?maxy{number})
    WHERE {{
      {kind_pattern}
      ?note {kind_property} ?kind ; sem:x ?x ; sem:y ?y .
      {annotation_pattern}
    }} GROUP BY {subject}
  }}"""


def generate_concepts_query(concepts: Sequence[str], *, require_all: bool) -> str:
    """Return a query for the pictures that show any of `concepts`, or all with `require_all`.

    This is the createSPARQL algorithm of Hai et al. Without concepts, the query matches nothing.
    """
    patterns = [f"?image a {format_concept_term(name)} ." for name in concepts]
    if not concepts:
        patterns = ["FILTER(1 = 0)"]
    elif not require_all:
        patterns = ["\n  UNION ".join(f"{{ {pattern} }}" for pattern in patterns)]
    return _format_select_query([*patterns, "?image sem:path ?path ."])


def generate_condition_query(
    condition: Condition, library_taxonomy: LibraryTaxonomy, *, has_videos: bool = False
) -> str:
    """Return a query for the files for which `condition` is true.

    With `has_videos`, it evaluates each frame as `FilterEvaluator` does.
    """
    compiler = _FilterCompiler(library_taxonomy, has_videos and _depends_on_frame(condition))
    expression = compiler.compile_condition(condition, True)
    return _format_select_query([*compiler.list_patterns(condition), f"FILTER({expression})"])


def _depends_on_frame(condition: Condition) -> bool:
    """Return whether `condition` can have different values in the frames of one video."""
    has_frame_field = not all(field.is_file_wide for field in list_condition_fields(condition))
    return has_frame_field or bool(list_condition_concepts(condition))


def _format_kind_pattern(source: str, name: str) -> str:
    """Return the pattern that binds ?kind to a concept's descendants, or to people's names."""
    if source == PERSON_SOURCE:
        literals = map(format_string_literal, split_person_names(name))
        return f"VALUES ?kind {{ {' '.join(literals)} }}"
    return f"?kind rdfs:subClassOf* {format_concept_term(name)} ."


def _format_variable(field: "Field") -> str:
    """Return the SPARQL variable for `field`, with invalid characters escaped in hexadecimal."""
    name = field.name
    if not field.is_built_in:
        name = f"{PREFIXES_BY_FIELD_SOURCE[field.source]}_{name}"
    return "?" + re.sub(r"\W", lambda match: f"_{ord(match[0]):x}_", name, flags=re.ASCII)


def _list_field_bindings(field: "Field") -> list[tuple[str, str]]:
    """Return the properties that a test of `field` reads, each with its variable."""
    variable = _format_variable(field)
    if field.view == "dates":
        text_field = field._replace(name=field.range_column_name or field.name)
        ends = [
            (format_cell_property(text_field, end), variable + end) for end in ("From", "Until")
        ]
        return (
            [*ends, (format_field_property(field), variable)] if field.range_column_name else ends
        )
    bindings = [(format_field_property(field), variable)]
    if field.value_type.is_period:
        bindings.append((format_period_end_property(field), f"{variable}_end"))
    elif field.source == "catalogue" and field.value_type.kind == "text":
        # The whole cell binds the variable first, where it differs from the field's values.
        bindings.insert(0, (format_cell_property(field, "Text"), variable))
    return bindings


def _format_select_query(lines: Sequence[str]) -> str:
    """Return a query for ?image and ?path with `lines` as its body, declaring their prefixes."""
    body = "".join(f"  {line}\n" for line in lines)
    used_prefixes = set(re.findall(r"\b(\w+):", body))
    prologue = "".join(
        f"PREFIX {name}: <{iri}>\n" for name, iri in RDF_PREFIXES.items() if name in used_prefixes
    )
    return f"{prologue}SELECT DISTINCT ?image ?path WHERE {{\n{body}}}\n"


class _FilterCompiler:
    """Compiles a three-valued condition to a FILTER expression, and records its subqueries.

    `variable_numbers` has the concepts that need a count subquery, with the suffix of their
    variables. `positioned_concepts` has those that also need a position subquery. With
    `uses_frames`, concepts are tested in each frame of a video.
    """

    def __init__(self, library_taxonomy: LibraryTaxonomy, uses_frames: bool) -> None:
        self._library_taxonomy = library_taxonomy
        self._uses_frames = uses_frames
        self._subject = "?frame" if uses_frames else "?image"
        self._class_path = "a|sem:shows" if uses_frames else "a"
        self._frame_subqueries: list[str] = []
        self._object_subqueries: list[str] = []
        self.variable_numbers: dict[str, int] = {}
        self.positioned_concepts: set[str] = set()

    def list_patterns(self, condition: Condition) -> list[str]:
        """Return the graph patterns that bind the variables of the compiled `condition`."""
        lines = ["?image sem:file ?file .", "?file sem:location ?path ."]
        lines += self._frame_subqueries
        if self._uses_frames:
            lines += _FRAME_PATTERNS
        for field in list_condition_fields(condition):
            subject = "?image" if field.is_file_wide else self._subject
            subject = "?file" if field.source == "file" else subject
            for field_property, variable in _list_field_bindings(field):
                lines.append(f"OPTIONAL {{ {subject} {field_property} {variable} }}")
        for concept, number in self.variable_numbers.items():
            source, name = split_source_qualifier(concept)
            uncounted_test = '?tally != "counted"' if source == "given" else '?tally = "uncounted"'
            substitutions = {
                "subject": self._subject,
                "number": number,
                "kind_pattern": _format_kind_pattern(source, name),
                "kind_property": "rdfs:label" if source == PERSON_SOURCE else "oa:hasBody",
                "annotation_pattern": _ANNOTATION_PATTERNS[source].format(subject=self._subject),
                "uncounted_test": uncounted_test,
            }
            lines.append(_COUNT_SUBQUERY.format(**substitutions))
            if concept in self.positioned_concepts:
                lines.append(_POSITION_SUBQUERY.format(**substitutions))
        return lines + self._object_subqueries

    def compile_condition(self, condition: Condition, expected: bool) -> str:
        """Return an expression that is true where `condition` is known to equal `expected`."""
        is_zero_count = isinstance(condition, CountPredicate) and condition.max_count == 0
        needs_all_frames = is_zero_count or isinstance(condition, Negation)
        if not (self._uses_frames and needs_all_frames and _depends_on_frame(condition)):
            return self._compile_in_frame(condition, expected)
        compiler = _FilterCompiler(self._library_taxonomy, uses_frames=True)
        expression = compiler._compile_in_frame(condition, expected)
        variable = f"?frames{len(self._frame_subqueries)}"
        subquery = _ALL_FRAMES_SUBQUERY.format(
            aggregate="MIN" if expected else "MAX",  # true in all frames, or false in any
            variable=variable,
            patterns="\n".join(compiler.list_patterns(condition)).replace("\n", "\n      "),
            expression=expression,
        )
        self._frame_subqueries.append(subquery)
        return f"({variable} = 1)"

    def _compile_in_frame(self, condition: Condition, expected: bool) -> str:
        """Compile as `compile_condition` does, but apply the outermost operator to one frame."""
        match condition:
            case Negation(operand):
                return self.compile_condition(operand, not expected)
            case CompoundCondition(is_conjunction, operands):
                expressions = [self.compile_condition(operand, expected) for operand in operands]
                join = _join_with_and if is_conjunction == expected else _join_with_or
                return join(*expressions)
            case ObjectPredicate():
                return self._compile_objects(condition, expected)
            case ConceptPredicate(concept):
                source, name = split_source_qualifier(concept)
                if expected:
                    return self._compile_presence(source, name)
                return self._compile_absence(source, name)
            case CountPredicate():
                return self._compile_count(condition, expected)
            case PositionPredicate():
                return self._compile_position(condition, expected)
            case RangePredicate(field) if field.view == "dates":
                return _compile_date_range(condition, expected)
            case RangePredicate(field) if field.value_type.is_period:
                return _compile_period(condition, expected)
            case RangePredicate():
                expression = _compile_range(condition)
            case SubstringPredicate():
                expression = _compile_substring(condition)
        return f"COALESCE({'' if expected else '!'}{expression}, false)"

    def _compile_objects(self, predicate: ObjectPredicate, expected: bool) -> str:
        """Return an expression for "an object is within the bounds" if `expected`, else "none"."""
        source, concept = split_source_qualifier(predicate.concept)
        tests = [
            f"({format_measure_literal(minimum)} <= ?{name}"
            f" && ?{name} <= {format_measure_literal(maximum)})"
            for name, minimum, maximum in predicate.bounds
        ]
        is_countable = self._library_taxonomy.can_count(concept)
        number = len(self._object_subqueries)
        subquery = _OBJECT_SUBQUERY.format(
            subject=self._subject,
            number=number,
            passes=_join_with_and(*(f"COALESCE({test}, false)" for test in tests)),
            fails=_join_with_or(*(f"COALESCE(!{test}, false)" for test in tests)),
            kind_pattern=_format_kind_pattern(source, concept),
            annotation_pattern=_ANNOTATION_PATTERNS[source].format(subject=self._subject),
            area_pattern=_COUNTED_AREA_PATTERN if is_countable else _AREA_PATTERN,
        )
        self._object_subqueries.append(subquery)
        if expected:
            return f"COALESCE(?anyPasses{number} = 1, false)"
        is_absent = self._compile_absence(source, concept)
        return _join_with_or(is_absent, f"COALESCE(?allFail{number} = 1, false)")

    def _compile_count(self, predicate: CountPredicate, expected: bool) -> str:
        """Return an expression for "the count is within the bounds" if `expected`, else "outside".

        Both are false where the count is uncertain.
        """
        concept = predicate.concept
        if expected:
            return _join_with_and(
                self._compile_min_count(concept, predicate.min_count),
                self._compile_max_count(concept, predicate.max_count),
            )
        has_too_many = "false"
        if predicate.max_count is not None:
            has_too_many = self._compile_min_count(concept, predicate.max_count + 1)
        has_too_few = self._compile_max_count(concept, predicate.min_count - 1)
        return _join_with_or(has_too_few, has_too_many)

    def _compile_position(self, predicate: PositionPredicate, expected: bool) -> str:
        """Return an expression for "a first instance precedes a second one" on `predicate.axis`.

        Without `expected`, it is for "none does": a concept is absent, or both are fully counted
        and not so ordered.
        """
        concepts = predicate.first_concept, predicate.second_concept
        self.positioned_concepts.update(concepts)
        first_min = f"?min{predicate.axis}{self._register_concept(predicate.first_concept)}"
        second_max = f"?max{predicate.axis}{self._register_concept(predicate.second_concept)}"
        is_ordered = f"COALESCE({first_min} < {second_max}, false)"
        if expected:
            return is_ordered
        absences = [self.compile_condition(ConceptPredicate(name), False) for name in concepts]
        exact_counts = [self._compile_exact_count(name) for name in concepts]
        return _join_with_or(*absences, _join_with_and(*exact_counts, f"!{is_ordered}"))

    def _compile_presence(self, source: str, concept: str) -> str:
        """Return an expression for "`source` reports `concept`". An empty `source` means any."""
        if not source:
            return f"EXISTS {{ {self._subject} {self._class_path} {format_concept_term(concept)} }}"
        return f"BOUND(?counted{self._register_concept(f'{source}:{concept}')})"

    def _compile_absence(self, source: str, concept: str) -> str:
        """Return an expression for "`source` examined the picture and ruled out `concept`"."""
        if source == PERSON_SOURCE:
            is_examined = f"NOT EXISTS {{ {self._subject} sem:pending sem:people }}"
            return _join_with_and(is_examined, f"!{self._compile_presence(source, concept)}")
        taxonomy = self._library_taxonomy
        subject = self._subject
        term = format_concept_term(concept)
        model = "detector" if taxonomy.is_detectable(concept) else "encoder"
        examined_tests = []
        if not taxonomy.is_user_concept(concept):
            examined_tests.append(f"EXISTS {{ {subject} sem:examinedBy sem:{model} }}")
        is_labelled = f"EXISTS {{ {subject} sem:examinedBy sem:user }}"
        is_unreported = f"NOT EXISTS {{ {subject} {self._class_path}|sem:mayShow {term} }}"
        if source == "detected":
            is_unreported_by_models = f"NOT EXISTS {{ {subject} sem:modelsMayShow {term} }}"
            is_unreported = f"IF({is_labelled}, {is_unreported_by_models}, {is_unreported})"
        elif source == "given":
            examined_tests = [is_labelled]
            is_unreported = f"!{self._compile_presence(source, concept)}"
        else:
            if taxonomy.user_concepts.label_concepts:
                examined_tests.append(f"EXISTS {{ {subject} sem:labelledBy/sem:settles {term} }}")
            examined_tests += [
                f"EXISTS {{ {subject} sem:lacks {format_concept_term(name)} }}"
                for name in taxonomy.taxonomy.get_lineage(concept)
                if name in taxonomy.user_concepts.rejected_concepts
            ]
        if taxonomy.is_keyword_only(concept):
            return is_unreported
        return _join_with_and(_join_with_or(*examined_tests), is_unreported)

    def _compile_min_count(self, concept: str, min_count: int) -> str:
        """Return an expression for "there are at least `min_count` instances of `concept`"."""
        if min_count < 1:
            return "true"
        if min_count == 1:
            return self.compile_condition(ConceptPredicate(concept), True)
        return f"COALESCE(?counted{self._register_concept(concept)} >= {min_count}, false)"

    def _compile_max_count(self, concept: str, max_count: int | None) -> str:
        """Return an expression for "there are at most `max_count` instances of `concept`"."""
        if max_count is None:
            return "true"
        if max_count < 0:
            return "false"
        is_absent = self.compile_condition(ConceptPredicate(concept), False)
        if max_count == 0:
            return is_absent
        is_within_limit = _join_with_and(
            self._compile_exact_count(concept),
            f"?counted{self._register_concept(concept)} <= {max_count}",
        )
        return _join_with_or(is_absent, is_within_limit)

    def _compile_exact_count(self, concept: str) -> str:
        """Return an expression for "`concept` is present, and all its instances are counted"."""
        number = self._register_concept(concept)
        return f"COALESCE(?counted{number} > 0 && ?uncounted{number} = 0, false)"

    def _register_concept(self, concept: str) -> int:
        """Request a count subquery for `concept`, and return the suffix of its variables."""
        return self.variable_numbers.setdefault(concept, len(self.variable_numbers))


def _compile_range(predicate: RangePredicate) -> str:
    """Return an expression for "the field is within the inclusive bounds"; an error if unbound."""
    variable = _format_variable(predicate.field)
    min_literal = format_field_literal(predicate.min_value, is_date=True)
    max_literal = format_field_literal(predicate.max_value, is_date=True)
    return f"({min_literal} <= {variable} && {variable} <= {max_literal})"


def _compile_period(predicate: RangePredicate, expected: bool) -> str:
    """Return an expression for "the period is entirely within the bounds" if `expected`.

    Otherwise it is for "entirely outside them". Both are false for a partial overlap or a missing
    date.
    """
    start = _format_variable(predicate.field)
    end = f"COALESCE({start}_end, {start})"
    min_literal = format_field_literal(predicate.min_value, is_date=True)
    max_literal = format_field_literal(predicate.max_value, is_date=True)
    if expected:
        return f"COALESCE({min_literal} <= {start} && {end} <= {max_literal}, false)"
    return f"COALESCE({end} < {min_literal} || {max_literal} < {start}, false)"


def _compile_date_range(predicate: RangePredicate, expected: bool) -> str:
    """Compile as `_compile_period` does, for a catalogue's range, whose open end is unbound."""
    start, end, *exact_dates = (variable for _, variable in _list_field_bindings(predicate.field))
    if exact_dates:
        start, end = (f"COALESCE({exact_dates[0]}, {bound})" for bound in (start, end))
    min_second, max_second = float(predicate.min_value), float(predicate.max_value)
    tests = []
    if math.isfinite(min_second):
        literal = format_timestamp_literal(min_second)
        tests.append(f"{literal} <= {start}" if expected else f"{end} < {literal}")
    if math.isfinite(max_second):
        literal = format_timestamp_literal(max_second)
        tests.append(f"{end} <= {literal}" if expected else f"{literal} < {start}")
    tests = [f"COALESCE({test}, false)" for test in tests]
    return _join_with_and(*tests) if expected else _join_with_or(*tests)


def _compile_substring(predicate: SubstringPredicate) -> str:
    """Return an expression for "the field contains any of `predicate.substrings`".

    Case and accents are ignored, and the value is enclosed in its type's delimiter. A missing list
    counts as empty.
    """
    value_type = predicate.field.value_type
    delimiter = format_string_literal(value_type.delimiter)
    variable = _format_variable(predicate.field)
    value = f'COALESCE({variable}, "")' if value_type.is_list else variable
    if predicate.field.view == "items":
        from semblant.datatypes.field import ITEM_SEPARATOR_PATTERN  # a plain search needs none

        value = f'REPLACE({value}, "{ITEM_SEPARATOR_PATTERN}", {delimiter}, "")'
    text = f"CONCAT({delimiter}, {value}, {delimiter})"
    return _join_with_or(*(format_substring_test(text, part) for part in predicate.substrings))


def _join_with_and(*expressions: str) -> str:
    """Return the conjunction of `expressions`, omitting each constant "true".

    If none remains, the result is `(0 = 0)`.
    """
    operands = [expression for expression in expressions if expression != "true"] or ["(0 = 0)"]
    return operands[0] if len(operands) == 1 else f"({' && '.join(operands)})"


def _join_with_or(*expressions: str) -> str:
    """Return the disjunction of `expressions`, omitting each constant "false".

    If none remains, the result is `(0 > 0)`.
    """
    operands = [expression for expression in expressions if expression != "false"] or ["(0 > 0)"]
    return operands[0] if len(operands) == 1 else f"({' || '.join(operands)})"

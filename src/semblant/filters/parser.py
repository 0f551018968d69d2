"""Parse the text of a `where` condition into a syntax tree."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Literal

from semblant.common.field_names import normalize_field_name
from semblant.errors import InputError
from semblant.filters.fields import PEOPLE_FIELD, index_fields_by_alias, list_fields
from semblant.filters.people import resolve_name, resolve_people_comparison
from semblant.filters.suggestions import format_available_fields, suggest_condition
from semblant.filters.syntax_tree import (
    SOURCE_QUALIFIERS,
    CompoundCondition,
    ConceptPredicate,
    Condition,
    CountPredicate,
    MeasureBounds,
    Negation,
    ObjectPredicate,
    PositionPredicate,
    split_source_qualifier,
)
from semblant.filters.tokenizer import Token, create_syntax_error, tokenize_condition
from semblant.filters.value_types import create_field_condition, get_comparison_bounds
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.taxonomy import Concept

MAX_CONDITION_DEPTH = 100

_COMPARISON_OPERATORS = ("=", "!=", "<", "<=", ">", ">=", "contains")
_POSITION_OPERATORS = ("leftof", "rightof", "above", "below")
# Case folding is restricted to ASCII, because two more Turkish letters would match an i.
_QUALIFIER_PATTERN = re.compile(rf"^((?ai:{'|'.join(SOURCE_QUALIFIERS)}))\s*:\s*")
_MEASURE_PATTERN = re.compile(r"(.+)[. ](confidence|area)", re.IGNORECASE)


def parse_condition(source: str, library_taxonomy: LibraryTaxonomy) -> Condition:
    """Return the syntax tree of `source`, with concepts and fields from `library_taxonomy`.

    Raise `InputError`, with the position, for a syntax error or an unknown name.
    """
    parser = _Parser(source, library_taxonomy)
    condition = parser.parse_compound("or", 0)
    parser.expect_terminator("end")
    return condition


class _Parser:
    """A recursive descent parser for one condition."""

    def __init__(self, source: str, library_taxonomy: LibraryTaxonomy) -> None:
        self._source = source
        self._library_taxonomy = library_taxonomy
        self._taxonomy = library_taxonomy.taxonomy
        self._fields_by_alias = index_fields_by_alias(list_fields(library_taxonomy))
        self._tokens = tokenize_condition(source)[::-1]  # a stack: the next token is the last
        self._has_foreign_operator = False
        # Decides the language of an ambiguous word.
        self._phrases_text = ", ".join(
            token.text for token in self._tokens if token.kind == "phrase"
        )

    def parse_compound(self, operator: str, depth: int) -> Condition:
        """Parse one or more operands joined by `operator` ("or" or "and") at nesting `depth`."""
        is_conjunction = operator == "and"
        operands: list[Condition] = []
        while (
            not operands
            or self._accept_token(operator)
            or (is_conjunction and self._is_next_keyword("without"))
        ):
            if is_conjunction:
                operands.append(self._parse_operand(depth))
                self._split_foreign_continuation()
            else:
                operands.append(self.parse_compound("and", depth))
        if len(operands) == 1:
            return operands[0]
        return CompoundCondition(is_conjunction, tuple(operands))

    def expect_terminator(self, kind: str) -> None:
        """Consume a token of `kind`, which is ")" or "end", or raise a syntax error."""
        token = self._tokens[-1]
        if not self._accept_token(kind):
            messages = {
                "end": "A closing bracket is missing.",
                ")": "This bracket closes nothing.",
            }
            default_message = 'Put "and" or "or" before this, or quote the value that holds it.'
            raise self._create_error(token, messages.get(token.kind, default_message))

    def _parse_operand(self, depth: int) -> Condition:
        """Parse a negation, a condition in parentheses or a predicate, at nesting `depth`."""
        self._split_foreign_phrase()
        prefix = self._accept_token("not", "(")
        if not prefix:
            return self._parse_predicate()
        if depth == MAX_CONDITION_DEPTH:
            message = f"It is nested deeper than the limit of {MAX_CONDITION_DEPTH}."
            raise self._create_error(prefix, message)
        if prefix.kind == "not":
            return Negation(self._parse_operand(depth + 1))
        condition = self.parse_compound("or", depth + 1)
        self.expect_terminator(")")
        return condition

    def _parse_predicate(self) -> Condition:
        """Parse a comparison, a boolean field, a person's name, a position or a concept."""
        subject = self._expect_subject("A concept is missing here, such as dog.")
        if self._is_next_keyword("is") and self._tokens[-2].kind in _POSITION_OPERATORS:
            self._tokens.pop()
        if object_condition := self._parse_object_condition(subject):
            return object_condition
        if comparison := self._accept_token(*_COMPARISON_OPERATORS):
            is_negated = comparison.text.lower() == "is" and self._accept_token("not")
            operator = "!=" if is_negated else comparison.kind
            return self._parse_comparison(subject, operator, is_exact=comparison.text == "==")
        field = self._fields_by_alias.get(normalize_field_name(subject.text))
        is_boolean_field = field and field.value_type.kind == "boolean"
        if (
            field
            and is_boolean_field
            and (field.is_built_in or not self._taxonomy.find_concept(subject.text))
        ):
            return create_field_condition(field, "=", "yes")
        concepts = self._resolve_subject(subject)
        position = self._accept_token(*_POSITION_OPERATORS)
        if not position:
            return _join_alternatives(map(ConceptPredicate, concepts))
        others = self._resolve_subject(self._expect_subject("A second concept is missing here."))
        concepts, others = map(self._omit_keyword_homonyms, (concepts, others))
        if position.kind in ("rightof", "below"):
            concepts, others = others, concepts
        axis: Literal["x", "y"] = "x" if position.kind.endswith("of") else "y"
        return _join_alternatives(
            PositionPredicate(first, second, axis) for first, second in product(concepts, others)
        )

    def _parse_object_condition(self, subject: Token) -> Condition | None:
        """Parse `dog.area > 0.1` or `dog(area > 0.1 and confidence > 0.9)`, or return None."""
        next_kind = self._tokens[-1].kind
        match = _MEASURE_PATTERN.fullmatch(subject.text)
        if match and next_kind in _COMPARISON_OPERATORS:
            is_field = normalize_field_name(subject.text) in self._fields_by_alias
            if is_field or self._taxonomy.find_concept(subject.text):  # such as "rest area"
                return None
            concept = self._resolve_concept(subject._replace(text=match[1]))
            return ObjectPredicate(concept, (self._parse_bounds(subject._replace(text=match[2])),))
        if next_kind != "(" or self._tokens[-2].text.lower() not in ("confidence", "area"):
            return None
        self._tokens.pop()
        bounds: list[MeasureBounds] = []
        while not bounds or self._accept_token("and"):
            bounds.append(self._parse_bounds(self._expect_phrase("Write confidence or area.")))
        self.expect_terminator(")")
        return ObjectPredicate(self._resolve_concept(subject), tuple(bounds))

    def _parse_bounds(self, measure: Token) -> MeasureBounds:
        """Parse the operator and the value that follow an object's `measure`."""
        from semblant.filters.object_conditions import parse_measure_bounds

        comparison = self._accept_token(*_COMPARISON_OPERATORS)
        if not comparison:
            raise self._create_error(self._tokens[-1], "A comparison is missing, such as > 0.8.")
        value = self._expect_phrase("A number is missing here.")
        try:
            return parse_measure_bounds(measure.text, comparison.kind, value.text)
        except ValueError as error:
            raise self._create_error(value, str(error)) from None

    def _parse_comparison(self, subject: Token, operator: str, is_exact: bool) -> Condition:
        """Parse the value after `subject` and `operator`, and return a field or count condition.

        With `is_exact`, a value of `people` is a whole name, and one of a catalogue a whole cell.
        """
        name = normalize_field_name(subject.text)
        field = self._fields_by_alias.get(name)
        field_kind = field and field.value_type.kind
        if field_kind == "boolean" and self._is_next_keyword("no"):
            self._tokens[-1] = self._tokens[-1]._replace(kind="phrase")
        if not field or (field == PEOPLE_FIELD and self._tokens[-1].text[:1].isdigit()):
            self._split_foreign_phrase()  # a count, as in "Hund >= 2 und Katze"
        value = self._expect_phrase(
            "A value is missing here. Put it in quotes if it is a word like and."
        )
        if field == PEOPLE_FIELD and (value.text.isdigit() or operator[0] in "<>"):
            return self._create_count_condition(subject, operator, value)  # people >= 2
        if field == PEOPLE_FIELD:
            comparison = "==" if is_exact else operator.removeprefix("!")
            concept = resolve_people_comparison(comparison, value.text, self._library_taxonomy)
            predicate = ConceptPredicate(concept)
            return Negation(predicate) if operator == "!=" else predicate
        # Text and booleans have no order, so < and > count a concept of the same name, unless the
        # field is built in.
        is_unsupported_operator = operator[0] in "<>" and field_kind in ("text", "boolean")
        if field and field.has_dates:
            is_unsupported_operator &= len(value.text) <= 2  # a year has more digits
        if not field or (
            is_unsupported_operator
            and not field.is_built_in
            and self._taxonomy.find_concept(subject.text)
        ):
            return self._create_count_condition(subject, operator, value)
        try:
            return create_field_condition(field, "==" if is_exact else operator, value.text)
        except ValueError as error:
            hint = "".join(
                f" Its cells that can be ordered are in {typed_field}."
                for typed_field in self._fields_by_alias
                if typed_field.startswith(f"{name}_as_") and typed_field != f"{name}_as_date"
            )
            raise self._create_error(value, f"{error}{hint}") from None

    def _create_count_condition(self, subject: Token, operator: str, value: Token) -> Condition:
        """Return the condition that compares the number of `subject` objects with `value`.

        Raise a syntax error if `subject` is unknown or uncountable, or `value` is no whole number.
        """
        library_taxonomy = self._library_taxonomy
        is_count = operator != "contains" and re.fullmatch("[0-9]{1,9}", value.text)
        person_concepts = resolve_name(subject.text, library_taxonomy)
        if not (person_concepts or self._find_concept(_QUALIFIER_PATTERN.sub("", subject.text))):
            if subject.text.isdigit():
                message = "Put the concept first: person >= 2 and person <= 4"
                raise self._create_error(subject, message)
            hint = suggest_condition(subject.text, library_taxonomy) if is_count else ""
            available_fields = format_available_fields(library_taxonomy)
            message = f"There is no such field or concept. {available_fields} {hint}"
            raise self._create_error(subject, message.strip())
        # A name counts faces, unless it is also a thing that can be counted, such as Bear.
        is_person = person_concepts and not any(
            map(library_taxonomy.can_count, person_concepts[1:])
        )
        concept = person_concepts[0] if is_person else self._resolve_concept(subject)
        if not is_count:
            raise self._create_error(value, "A count is a whole number, as in: person >= 2")
        qualifier, concept_name = split_source_qualifier(concept)
        if qualifier == "detected":
            is_countable = library_taxonomy.is_detectable(concept_name)
        else:
            is_countable = bool(is_person) or library_taxonomy.can_count(concept_name)
        if not is_countable:
            raise self._create_error(subject, self._format_uncountable_message(concept_name))
        count = int(value.text)
        min_count, max_count = get_comparison_bounds(operator.replace("!", ""), count, count)
        predicate = CountPredicate(concept, min_count or 0, max_count)
        return Negation(predicate) if operator == "!=" else predicate

    def _format_uncountable_message(self, concept: str) -> str:
        """Return the error message for a count of `concept`, with the conditions to use instead."""
        label = self._taxonomy[concept].label
        message = f"Semblant cannot count {label}, only what its detector finds. Write just {label}"
        if ancestor := self._library_taxonomy.find_detector_ancestor(concept):
            return f"{message}, or count {self._taxonomy[ancestor].label}."
        return f"{message}, or not {label}."

    def _resolve_subject(self, token: Token) -> list[str]:
        """Return the concepts that `token` stands for: a person's name can be a word too."""
        match = _QUALIFIER_PATTERN.match(token.text)
        is_given = match is not None and match[1].lower() == "given"
        name = _QUALIFIER_PATTERN.sub("", token.text) if is_given else token.text
        concepts = resolve_name(name, self._library_taxonomy)
        if is_given:
            concepts[1:] = [f"given:{concept}" for concept in concepts[1:]]
        return concepts or [self._resolve_concept(token)]

    def _omit_keyword_homonyms(self, concepts: list[str]) -> list[str]:
        """Return a subject's `concepts` without the keywords of a name, which have no position."""
        is_keyword_only = self._library_taxonomy.is_keyword_only
        first, *homonyms = concepts
        homonyms = [each for each in homonyms if not is_keyword_only(each.removeprefix("given:"))]
        return [first, *homonyms]

    def _resolve_concept(self, token: Token) -> str:
        """Return the name of the concept in `token`, with its source qualifier if it has one.

        Raise a syntax error with a hint if the concept is unknown, or cannot have that qualifier.
        """
        text = token.text
        qualifier = ""
        if match := _QUALIFIER_PATTERN.match(text):
            qualifier = match[1].lower()
            text = text[match.end() :]
        without_article = re.sub(r"(?i)^(an?|the)\s+", "", text)
        concept = self._find_concept(text) or self._taxonomy.find_concept(without_article)
        if not concept:
            hint = suggest_condition(without_article, self._library_taxonomy)
            raise self._create_error(token, f"This is not a concept that Semblant knows. {hint}")
        if qualifier == "detected" and self._library_taxonomy.is_user_concept(concept.name):
            message = "No model looks for this. Only your own labels have it."
            raise self._create_error(token, message)
        return f"{qualifier}:{concept.name}" if qualifier else concept.name

    def _find_concept(self, words: str) -> Concept | None:
        """Return the concept that `words` name in English, or else in another language, or None.

        Beside a foreign operator, that language precedes built-in English words: "cane e gatto".
        """
        concept = self._taxonomy.find_concept(words)
        is_built_in = concept and concept.name in self._library_taxonomy.built_in_taxonomy
        if concept and not (is_built_in and self._has_foreign_operator):
            return concept
        return self._taxonomy.find_foreign_concept(words, context=self._phrases_text) or concept

    def _split_foreign_continuation(self) -> None:
        """Split a phrase like "und Auto" or "ohne Auto" that follows a bracket or a quotation."""
        token = self._tokens[-1]
        self._split_foreign_phrase()
        if token.kind == "phrase" and self._tokens[-1].kind == "not":
            self._tokens.append(Token("and", "and", token.start))

    def _split_foreign_phrase(self) -> None:
        """Replace the next token by its parts, if it is an unquoted phrase like "ohne Katze"."""
        token = self._tokens[-1]
        is_unquoted = self._source.startswith(token.text, token.start)
        if token.kind != "phrase" or not is_unquoted or self._taxonomy.find_concept(token.text):
            return
        is_field = normalize_field_name(token.text) in self._fields_by_alias
        if is_field or resolve_name(token.text, self._library_taxonomy):
            return
        from semblant.filters.foreign_phrases import split_foreign_phrase  # few conditions need it

        parts = split_foreign_phrase(token)
        has_operand = self._tokens[-2].kind == "(" or any(part.kind == "phrase" for part in parts)
        if parts and has_operand:
            self._tokens[-1:] = reversed(parts)
            self._has_foreign_operator = True

    def _expect_subject(self, error_message: str) -> Token:
        """Consume a phrase. A source qualifier and a quoted phrase after it become one token."""
        token = self._expect_phrase(error_message)
        if _QUALIFIER_PATTERN.fullmatch(token.text) and self._tokens[-1].kind == "phrase":
            return token._replace(text=token.text + self._tokens.pop().text)
        return token

    def _expect_phrase(self, error_message: str) -> Token:
        """Consume a phrase that is not blank, or raise a syntax error with `error_message`."""
        token = self._tokens[-1]
        if not self._accept_token("phrase") or not token.text.strip():
            raise self._create_error(token, error_message)
        return token

    def _is_next_keyword(self, spelling: str) -> bool:
        """Return whether the next token is the unquoted keyword `spelling`. It is not consumed."""
        token = self._tokens[-1]
        return token.kind != "phrase" and token.text.lower() == spelling

    def _accept_token(self, *kinds: str) -> Token | None:
        """Consume and return the next token if it has one of `kinds`. Otherwise return None."""
        return self._tokens.pop() if self._tokens[-1].kind in kinds else None

    def _create_error(self, token: Token, message: str) -> InputError:
        return create_syntax_error(self._source, token.start, message)


def _join_alternatives(conditions: Iterable[Condition]) -> Condition:
    operands = tuple(conditions)
    return operands[0] if len(operands) == 1 else CompoundCondition(False, operands)

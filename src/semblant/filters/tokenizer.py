"""Split a `where` condition into phrases, operators and keywords."""

import re
from typing import NamedTuple

from semblant.errors import InputError

MAX_CONDITION_LENGTH = 10_000  # characters

_TOKEN_PATTERN = re.compile(
    r"""(?P<quoted> "(?:[^"]|"")*" | '[^']*' | [“„][^“”]*[“”] | \u2018[^\u2019]*\u2019 )
      | (?P<symbol> [<>!=]= | =[<>] | <> | && | \|\| | [()<>=!&|≤≥≠] | ~(?=[^/\\]) )
      | (?P<keyword> (?: (?:to\s+the\s+)? (?:left|right)[\s_-]+of | [^\W\d]+ )
                     (?![^\s()<>=!&|≤≥≠~"]) )
      | (?P<word> (?:given|detected):(?=['“„\u2018])
                | [^\s()<>=!&|≤≥≠"'“„\u2018] [^\s()<>=!&|≤≥≠"]* )
      | (?P<unclosed> \S )""",
    re.VERBOSE | re.IGNORECASE,
)
# Each group lists the spellings of one operator or keyword. The first is canonical.
_SPELLING_GROUPS = (
    "and && & but; or || |; not no without !; (; ); = == is; != <> ≠; >= => ≥; <= =< ≤; <; >; "
    "contains ~; leftof totheleftof; rightof totherightof; above over; below under beneath"
).split(";")
_TOKEN_KIND_BY_SPELLING = {
    spelling: spellings[0]
    for spellings in map(str.split, _SPELLING_GROUPS)
    for spelling in spellings
}
_ERROR_CONTEXT_LENGTH = 24  # characters shown on each side of a syntax error


class Token(NamedTuple):
    """A phrase, operator or keyword of a condition."""

    kind: str  # "phrase", "end", or the canonical spelling of an operator or keyword
    text: str
    start: int  # character offset in the condition


def tokenize_condition(source: str) -> list[Token]:
    """Return the tokens of `source`, followed by an "end" token.

    Adjacent unquoted words form one phrase. Raise `InputError` if `source` is too long or has an
    unclosed quotation mark.
    """
    if len(source) > MAX_CONDITION_LENGTH:
        raise InputError(
            f"The condition is longer than the limit of {MAX_CONDITION_LENGTH:,} characters."
        )
    tokens: list[Token] = []
    follows_unquoted_word = False
    for match in _TOKEN_PATTERN.finditer(source):
        text = match[0]
        start = match.start()
        spelling = re.sub(r"\s|(?<=t)[_-]+(?=of$)", "", text.lower())
        kind = None if match["word"] else _TOKEN_KIND_BY_SPELLING.get(spelling)
        if match["unclosed"]:
            raise create_syntax_error(source, start, "This quotation mark is never closed.")
        if match["quoted"]:
            tokens.append(Token("phrase", text[1:-1].replace('""', '"'), start))
        elif kind:
            tokens.append(Token(kind, text, start))
        else:
            if follows_unquoted_word:
                start = tokens.pop().start
            tokens.append(Token("phrase", source[start : match.end()], start))
        follows_unquoted_word = not (kind or match["quoted"])
    return [*tokens, Token("end", "", len(source))]


def create_syntax_error(source: str, offset: int, message: str) -> InputError:
    """Return an error that shows `message` and the text of `source` around character `offset`."""
    before, after = source[:offset], source[offset:]
    if len(before) > _ERROR_CONTEXT_LENGTH:
        before = f"...{before[-_ERROR_CONTEXT_LENGTH:]}"
    if len(after) > _ERROR_CONTEXT_LENGTH:
        after = f"{after[:_ERROR_CONTEXT_LENGTH]}..."
    return InputError(f"At character {offset + 1} of the condition [{before}▶{after}]: {message}")

"""Split a phrase of a condition at the conjunctions and negations of other languages.

These words are no keywords of the tokenizer, because unquoted values may contain them.
"""

from itertools import groupby

from semblant.filters.tokenizer import Token
from semblant.ontology.lexicon import ROLES, analyze_text
from semblant.ontology.vocabulary import split_words

_SEPARATING_ROLES = ROLES - {"other"}


def split_foreign_phrase(token: Token) -> list[Token]:
    """Return the phrases and operators in the unquoted phrase `token`, without stop words.

    "Hund ohne Katze" gives the tokens of `Hund and not Katze`. Return [] if it has no operator.
    """
    words = split_words(token.text)
    roles = ["phrase"] * len(words)
    for meaning, start, end in analyze_text(token.text).phrases:
        if meaning in _SEPARATING_ROLES:
            roles[start:end] = [meaning] * (end - start)
    if set(roles) <= {"phrase", "stop"}:
        return []
    tokens: list[Token] = []
    for role, group in groupby(zip(roles, words, strict=True), key=lambda pair: pair[0]):
        spans = [word for _, word in group]
        start = token.start + spans[0].start
        if role == "not-after":
            tokens.insert(-1, Token("not", "not", start))
        elif role != "stop":
            if role in ("phrase", "not") and tokens and tokens[-1].kind == "phrase":
                tokens.append(Token("and", "and", start))
            tokens.append(Token(role, token.text[spans[0].start : spans[-1].end], start))
    return tokens

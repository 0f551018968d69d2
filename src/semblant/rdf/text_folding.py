"""Express `fold_text` in SPARQL, which has no function that removes accents."""

from collections import defaultdict

from semblant.common.text_folding import build_folding_table, fold_text
from semblant.rdf.terms import format_string_literal


def format_substring_test(expression: str, substring: str) -> str:
    """Return a SPARQL test that the string `expression` contains `substring`.

    Case and accents are ignored, as by `fold_text`. Only the replacements that can change the
    result are included.
    """
    folded_substring = fold_text(substring)
    searched_characters = set(folded_substring)
    sources_by_replacement: dict[str, str] = defaultdict(str)
    for code_point, replacement in build_folding_table().items():
        if not replacement or not searched_characters.isdisjoint(replacement):
            sources_by_replacement[replacement] += chr(code_point)
    folded = f"LCASE({expression})"
    for replacement, sources in sorted(sources_by_replacement.items()):
        pattern = format_string_literal(f"[{sources}]")
        # Without the flags, each level of nesting doubles the time that Oxigraph takes to parse.
        folded = f'REPLACE({folded}, {pattern}, {format_string_literal(replacement)}, "")'
    return f"CONTAINS({folded}, {format_string_literal(folded_substring)})"

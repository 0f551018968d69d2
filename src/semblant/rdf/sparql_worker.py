"""Run one query as the child process of `sparql.execute_sparql_query`.

The request on stdin and the response on stdout are one line of JSON each.
"""

import json
import os
import re
import sys
import threading
from typing import Any

from pyoxigraph import QueryBoolean, QuerySolutions, Store

from semblant.rdf import RDF_PREFIXES
from semblant.rdf.result_formats import serialize_query_result

_ASCII_ESCAPE_PATTERN = re.compile(r"\\u00([45-7][0-9a-fA-F])|\\U000000([45-7][0-9a-fA-F])")
_SERVICE_MIDDLE_PATTERN = "(?i)(?<=serv)(?=ice)"
# An update's keyword follows only white space, comments, and BASE or PREFIX declarations.
_UPDATE_PATTERN = (
    r"(?i)(?:\s|#[^\r\n]*+|base|prefix\s*+[^\s:]*+:|<[^<>\s]*+>)*+"
    r"(?:insert|delete|load|clear|drop|create|copy|move|add|with)\b"
)
_NUMBER_TYPES = {"integer": int, "decimal": float, "double": float, "float": float}


def _execute_query(
    snapshot: str, query: str, document_request: list[Any] | None
) -> tuple[str, object]:
    """Run `query` on the store in the directory `snapshot`, and return a status and a payload.

    The status is "boolean", "rows", "triples" or "document" with the result, or "rejected" or
    "corrupt" with an error message. `document_request` has the fields of a `DocumentRequest`.
    """
    # SERVICE would use the network, and only the parser can distinguish the keyword from a name or
    # a string. Random text inside the word leaves those valid, and makes the keyword invalid.
    unescaped_query = _ASCII_ESCAPE_PATTERN.sub(_unescape_letter, query)
    mangled_query, service_count = re.subn(
        _SERVICE_MIDDLE_PATTERN, os.urandom(8).hex(), unescaped_query
    )
    try:
        if service_count:
            Store().query(mangled_query, prefixes=RDF_PREFIXES)
        result = Store.read_only(snapshot).query(query, prefixes=RDF_PREFIXES)
        if document_request:
            return serialize_query_result(result, *document_request)
        if isinstance(result, QueryBoolean):
            return "boolean", bool(result)
        if isinstance(result, QuerySolutions):
            names = [variable.value for variable in result.variables]
            rows = [dict(zip(names, map(_convert_term, row), strict=True)) for row in result]
            return "rows", rows
        return "triples", [(list(map(_convert_term, triple)), f"{triple} .") for triple in result]
    except (SyntaxError, ValueError) as error:
        if re.match(_UPDATE_PATTERN, query):
            return "rejected", "The RDF is read-only: use SELECT, ASK, CONSTRUCT or DESCRIBE."
        message = f"The SPARQL is not valid: {_explain_syntax_error(query, str(error))}"
        if service_count:
            message = f"SERVICE is refused, since it would use the network. {message}"
        return "rejected", message
    except (OSError, RuntimeError) as error:
        if not isinstance(error, OSError) and "orruption" not in str(error):
            return "rejected", f"The query cannot be run: {error}"
        return "corrupt", str(error)


def _explain_syntax_error(query: str, parser_message: str) -> str:
    """Return advice for a common mistake in `query`, or else the start of `parser_message`."""
    location = parser_message.partition(": ")[0]
    if dotted_name := re.search(r"\bc:\w+\.n\.\d+", query):
        return f"{location}. Write {dotted_name[0]} as {dotted_name[0].replace('.', '-')}."
    if "Prefix not found" in parser_message:
        return f"{location}. Declare that prefix; only {', '.join(RDF_PREFIXES)} are known."
    if "{" not in query:
        return f"{location}. Give the query itself, and not the name of a file."
    return parser_message[:200]


def _unescape_letter(escape: re.Match[str]) -> str:
    """Return the letter that a Unicode `escape` encodes, or the escape if it is not a letter."""
    character = chr(int(escape[1] or escape[2], 16))
    return character if character.isalpha() else escape[0]


def _convert_term(term: Any) -> object:
    """Return an Oxigraph `term` as a bool, a number or a string, or None if it is unbound."""
    if term is None:
        return None
    xsd_type = ""
    if hasattr(term, "datatype"):
        xsd_type = term.datatype.value.removeprefix(RDF_PREFIXES["xsd"])
    if xsd_type == "boolean":
        return term.value in ("true", "1")
    try:
        return _NUMBER_TYPES[xsd_type](term.value)
    except (KeyError, ValueError):
        return getattr(term, "value", str(term))


def _exit_when_stdin_closes() -> None:
    sys.stdin.read()
    os._exit(1)


if __name__ == "__main__":
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    print(json.dumps(_execute_query(*request)), flush=True)
    os._exit(0)

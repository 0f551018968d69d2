"""Generate the IRIs of pictures."""

from collections.abc import Container
from urllib.parse import quote

from semblant.datatypes.predictions import ExportRecord


class IriGenerator:
    """Creates IRIs from digests, or below a `base_iri` from the row ids of a catalogue.

    `shared_row_ids` has the row ids that several pictures share.
    """

    def __init__(self, base_iri: str | None = None, shared_row_ids: Container[str] = ()) -> None:
        if base_iri and not base_iri.endswith(("/", "#", ":", "=")):
            base_iri += "/"
        self.base_iri = base_iri
        self._shared_row_ids = shared_row_ids
        self._used_iris: set[str] = set()

    def create_iris(self, record: ExportRecord) -> tuple[str, str | None]:
        """Return the IRI of the picture, and that of its catalogue row or None.

        Without `base_iri` or a row id, the IRI is made from the digest. A row has its own IRI only
        if pictures share it; each is then named by its file, with a digest suffix if an earlier
        call used that name.
        """
        if not self.base_iri:
            return f"urn:semblant:picture:{record.digest.hex()}", None
        if not record.catalogue_row_id:
            return f"{self.base_iri}sha256/{record.digest.hex()}", None
        row_iri = self.base_iri + _quote_path_segment(record.catalogue_row_id)
        if record.catalogue_row_id not in self._shared_row_ids:
            return row_iri, None
        picture_iri = f"{row_iri}/{_quote_path_segment(record.paths[0].name)}"
        if picture_iri in self._used_iris:
            picture_iri += f"-{record.digest.hex()[:8]}"
        self._used_iris.add(picture_iri)
        return picture_iri, row_iri


def _quote_path_segment(text: str) -> str:
    """Percent-encode `text`, including its dots if it has nothing else, as in ".."."""
    quoted = quote(text, safe="", errors="surrogateescape")
    return quoted if quoted.strip(".") else quoted.replace(".", "%2E")

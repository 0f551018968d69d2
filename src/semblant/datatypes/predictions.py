"""Define the concepts that models predict, or users state, for a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from semblant.datatypes.box import Box

PRESENCE_THRESHOLD = 0.5  # a concept with at least this confidence is present
ABSENCE_THRESHOLD = 0.05  # below this confidence it is absent; in between it is unknown

OBJECT_MEASURE_SCALE = 10**6  # conditions compare confidences and areas in these parts of 1

PERSON_CONCEPT = "person.n.01"

ConceptSource = Literal["detected", "inferred", "taught", "given"]
CountStatus = Literal["counted", "uncounted", "repeated"]


class ConceptPrediction(NamedTuple):
    """A model's prediction. A concept has one per detected object, or otherwise only one."""

    concept: str
    confidence: float
    source: ConceptSource
    box: Box


class ConceptFact(NamedTuple):
    """A prediction that the user's labels did not override, or a statement of the user."""

    concept: str
    confidence: float
    source: ConceptSource
    box: Box | None
    count_status: CountStatus

    def compute_area(self, width: int, height: int) -> int:
        """Return the share of a picture that `box` covers, multiplied by OBJECT_MEASURE_SCALE."""
        assert self.box
        left, top, right, bottom = self.box
        pixel_count = min((right - left) * (bottom - top), width * height)
        return round(pixel_count * OBJECT_MEASURE_SCALE / (width * height))


@dataclass(frozen=True)
class PersonAppearance:
    """A named person in a picture, known from a recognized face or from the picture's metadata."""

    name: str
    source: Literal["face", "metadata"]
    box: Box | None  # of the face; None if the metadata has only the name


class LabelClass(NamedTuple):
    """A class of a label file, and the concept that it maps to."""

    concept: str
    id: int | str  # as in the label file, or empty
    name: str
    supercategory: str | None


class PictureTags(NamedTuple):
    """Everything that the tagger derives from one picture's embeddings and detections."""

    predictions: list[ConceptPrediction]
    peak_score: float  # the global embedding's highest score for any vocabulary concept
    hub_score: float  # see `ranking.hubness`


class PackedTags(NamedTuple):
    """`PictureTags` in the stored layout, which workers produce and the writer need not unpack."""

    rows: bytes  # packed predictions; a concept is an index into the tagger's concept names
    peak_score: float
    hub_score: float
    has_detections: bool  # the detector examined the picture


class ExportRecord(NamedTuple):
    """The data of one picture that an export writes."""

    id: int
    digest: bytes
    paths: list[Path]
    fields: dict[str, Any]  # by `Field.key`; an unknown value is None or missing
    catalogue_row_id: str | None  # the id of its row in a catalogue
    facts: list[ConceptFact]
    model_facts: list[ConceptFact] | None  # without user data; None if the picture has none
    label_import_id: list[int]  # the ids of its label imports
    is_tagged: bool  # examined for the whole vocabulary
    has_detections: bool
    people: Sequence[PersonAppearance] = ()
    has_pending_people: bool = False  # `index` has yet to read its metadata or find its faces
    # Of a video: a record for each frame, with only the fields that vary. `facts` is their union.
    frames: "tuple[ExportRecord, ...]" = ()
    time: float | None = None  # of a frame, in seconds
    slot: int = -1
    # The user's corrections. `facts` already reflects them.
    added_concepts: Sequence[str] = ()
    rejected_concepts: Sequence[str] = ()

    @property
    def coordinates(self) -> tuple[float, float] | None:
        """The latitude and longitude, if they are known and the export includes them."""
        if self.fields.get("latitude") is None:
            return None
        return self.fields["latitude"], self.fields["longitude"]


EMPTY_PACKED_TAGS = PackedTags(b"", 0, 0, has_detections=False)

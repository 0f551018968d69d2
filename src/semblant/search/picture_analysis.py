"""Run the encoder, the detector and the tagger on a picture that need not be in a library."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from semblant.concepts.custom_concepts import build_library_taxonomy
from semblant.concepts.tagging import ConceptTagger
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.datatypes.box import Box
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ConceptPrediction
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.media.decode import DecodedPicture
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.progress import OnProgress
from semblant.session.picture_sources import (
    PixelSource,
    decode_example,
    select_moment,
    split_moment,
)
from semblant.vision.model_pair import ModelPair


class PictureAnalysis(NamedTuple):
    """The models' outputs for one picture, with the taxonomy and the tagger that were used."""

    picture: DecodedPicture  # at the detector's input size
    encoding: Encoding
    detections: Detections
    predictions: list[ConceptPrediction]  # only the present concepts, the most confident first
    library_taxonomy: LibraryTaxonomy
    vocabulary_tagger: VocabularyTagger


def analyze_picture(
    source: PixelSource,
    box: Box | None,
    custom_concepts: Sequence[CustomConcept],
    models: ModelPair,
    progress: OnProgress,
) -> PictureAnalysis:
    """Decode and analyze `source`. With a `box`, that crop is treated as the whole picture."""
    encoder, detector = models
    source = select_moment(*split_moment(source))  # samples a video once
    picture = decode_example(source, detector.side, box)
    encoder.prepare(progress)
    detector.prepare(progress)
    with ThreadPoolExecutor(1) as executor:
        detections_future = executor.submit(detector.detect, picture.image, bulk=False)
        encoding = encoder.encode_picture(decode_example(source, encoder.side, box).image)
        library_taxonomy = build_library_taxonomy(custom_concepts, detector.name)
        tagger = ConceptTagger(encoder, library_taxonomy, custom_concepts)
    detections = detections_future.result()
    size = picture.width, picture.height
    (tags,) = tagger.compute_tags(Encoding.stack_encodings([encoding]), [detections], [size])
    predictions = [
        prediction._replace(concept=library_taxonomy.get_display_concept(prediction.concept))
        for prediction in tags.predictions
        if prediction.confidence >= PRESENCE_THRESHOLD
    ]
    predictions.sort(key=lambda prediction: -prediction.confidence)
    return PictureAnalysis(
        picture, encoding, detections, predictions, library_taxonomy, tagger.vocabulary_tagger
    )

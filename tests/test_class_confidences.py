"""The confidences of the detector's classes, with the real encoder and the fitted regression."""

import shutil

import numpy as np
import pytest
from support import get_hit_stems

from semblant import Library
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.detections import Detections, DetectorName
from semblant.encoding import Encoding
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder


class UndecidedDetector:
    """Gives each of its classes the same score in every picture. COCO lacks the first class."""

    name = DetectorName("undecided", "1", ("rocket", "motorcycle", "cat"))
    side = 64

    def prepare(self, progress):
        pass

    def detect(self, image, *, bulk):
        boxes = np.tile(np.float32([0.1, 0.1, 0.9, 0.9]), (3, 1))
        return Detections(np.arange(3), np.full(3, 0.9, np.float32), boxes)


def test_another_detector_may_reorder_the_classes_and_add_its_own(real, samples, tmp_path):
    path = shutil.copytree(real.path, tmp_path / "library")

    with Library(path, detector=UndecidedDetector()) as library:
        library.index(samples)

        assert library.search(where="rocket = 1")[0].path.stem == "rocket"
        assert get_hit_stems(library.search(where="cat")) == {"chelsea"}
        assert get_hit_stems(library.search(where="motorcycle")) == {
            "motorcycle_left",
            "motorcycle_right",
        }


@pytest.mark.torch
def test_tensors_get_the_same_confidences_as_arrays():
    import torch

    random = np.random.default_rng(0)
    vectors = random.normal(0, 768**-0.5, (3, 17, 768)).astype(np.float32)
    boxes = np.tile(np.float32([0, 0, 1, 1]), (3, 16, 1))
    tagger = VocabularyTagger(SiglipEncoder.space, LibraryTaxonomy(DetrDetector.name.classes))
    detections = [None, UndecidedDetector().detect(None, bulk=True), None]

    def compute_confidences(vectors):
        encodings = Encoding(vectors[:, 0], vectors[:, 1:], boxes)
        all_tags = tagger.compute_tags(encodings, detections, [(9, 9)] * 3)
        return {
            (index, prediction.concept): prediction.confidence
            for index, tags in enumerate(all_tags)
            for prediction in tags.predictions
        }

    expected = compute_confidences(vectors)

    assert (1, "person.n.01") in expected
    assert compute_confidences(torch.from_numpy(vectors)) == pytest.approx(expected, abs=0.002)

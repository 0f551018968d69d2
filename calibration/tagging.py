"""Run the tagging stage, which fits every model that the vocabulary's tagger uses."""

from calibration import concepts
from calibration.classes import fit_class_models
from calibration.counts import fit_count_models
from calibration.datasets import LIBRARY_TAXONOMY, DatasetCache
from calibration.fitting import MODELS_PATH, update_models
from calibration.vocabulary import write_concept_vectors
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.ranking.calibration import CALIBRATION_DIRECTORY
from semblant.vision.siglip import SiglipEncoder


def fit_tagging_models(datasets: DatasetCache) -> None:
    """Write the vocabulary's vectors, then the models of the classes and of the other concepts."""
    coco = datasets["coco"]
    corel5k = datasets["corel5k"]
    write_concept_vectors([coco, corel5k, datasets["flickr8k"]])

    tagger = VocabularyTagger(SiglipEncoder.space, LIBRARY_TAXONOMY)
    concept_names = tagger.concept_names
    signals = {
        name: concepts.compute_dataset_signals(tagger, datasets[name])
        for name in ("coco", "corel1k", "corel5k", "flickr8k")
    }
    detector_models = fit_count_models([coco, datasets["coco-fair"]])
    detector_models["detected class"] = concepts.fit_detected_class_model(coco, signals["coco"])
    update_models(CALIBRATION_DIRECTORY / "detector.json", detector_models)
    fit_class_models(datasets, tagger)
    mention_model = concepts.fit_mention_model(concept_names, [coco, corel5k], signals)
    model = concepts.fit_presence_model(mention_model, concept_names, datasets, signals)
    update_models(MODELS_PATH, {"concept": model})

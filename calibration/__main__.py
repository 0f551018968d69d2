"""python -m calibration LIBRARIES [tagging | captions | text | examples]...

Write src/semblant/ranking/data, or only the files of some stages. The datasets in $SEMBLANT_DATA
are indexed into LIBRARIES, once.
"""

import os
import sys
from pathlib import Path

import numpy as np

from calibration import queries
from calibration.datasets import LIBRARY_TAXONOMY, DatasetCache
from calibration.fitting import MODELS_PATH, update_models
from calibration.judged_searches import read_dataset_searches, read_judged_searches
from calibration.tagging import fit_tagging_models
from calibration.text_matches import fit_text_model
from calibration.text_tables import write_caption_bank, write_text_tables
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.ranking.terms import CandidateBatch
from semblant.vision.siglip import SiglipEncoder


def create_candidate_batches(datasets: DatasetCache, *names: str) -> dict[str, CandidateBatch]:
    """Return the datasets `names`, as tagged by the current tagging models."""
    tagger = VocabularyTagger(SiglipEncoder.space, LIBRARY_TAXONOMY)
    return {name: queries.create_candidate_batch(datasets[name], tagger) for name in names}


def write_captions(datasets: DatasetCache) -> None:
    captioned_datasets = [datasets["coco"], datasets["coco-fair"]]
    write_caption_bank(queries.ENCODER, captioned_datasets, reference=datasets["iapr-fit"])


def fit_text_models(datasets: DatasetCache) -> None:
    """Write the attributes' vectors, and then the model of a match that depends on them."""
    encoder = queries.ENCODER
    write_text_tables(encoder, breadth_weights=np.zeros(encoder.space.dimensions))
    searches = read_judged_searches() + read_dataset_searches(datasets.data_directory)
    candidates = create_candidate_batches(datasets, "coco", "coco-fair", "iapr-fit")
    model, breadth_weights = fit_text_model(encoder, searches, datasets, candidates)
    write_text_tables(encoder, breadth_weights)
    update_models(MODELS_PATH, {"words": model})


def fit_example_models(datasets: DatasetCache) -> None:
    """Write the models of a search by example and of `teach`."""
    candidates = create_candidate_batches(datasets, "coco", "corel1k", "corel5k")
    models = {
        "example": queries.fit_example_model(datasets["corel1k"], candidates["corel1k"]),
        "part": queries.fit_crop_model(datasets["coco"], candidates["coco"]),
    }
    update_models(MODELS_PATH, models | queries.fit_custom_concept_models(datasets, candidates))


STAGES = {
    "tagging": fit_tagging_models,
    "captions": write_captions,
    "text": fit_text_models,
    "examples": fit_example_models,
}


def main() -> None:
    stage_names = sys.argv[2:] or list(STAGES)
    if len(sys.argv) < 2 or set(stage_names) - set(STAGES) or "SEMBLANT_DATA" not in os.environ:
        sys.exit(__doc__)
    data_directory = Path(os.environ["SEMBLANT_DATA"]).resolve()
    datasets = DatasetCache(data_directory, Path(sys.argv[1]).absolute())
    for name in stage_names:
        STAGES[name](datasets)


if __name__ == "__main__":
    main()

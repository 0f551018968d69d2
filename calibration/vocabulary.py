"""Compute the vocabulary's text vectors, which the package ships so that no user waits for them."""

import numpy as np

from calibration.datasets import LIBRARY_TAXONOMY, IndexedDataset
from semblant.common.arrays import normalize_vectors
from semblant.ranking.calibration import get_calibration_path
from semblant.vision.siglip import SiglipEncoder

_PROMPT_TEMPLATES = ("{}", "a photo of a {}.")


def write_concept_vectors(background_datasets: list[IndexedDataset]) -> None:
    """Write each concept's int8 vector, and the mean embeddings of `background_datasets`.

    An existing file with the same concept names and prompts is left unchanged.
    """
    encoder = SiglipEncoder()
    output_path = get_calibration_path(SiglipEncoder.space, ".npz")
    concepts = [concept for concept in LIBRARY_TAXONOMY.taxonomy if concept.prompt]
    names = [concept.name for concept in concepts]
    prompts = [concept.prompt for concept in concepts if concept.prompt]
    if output_path.exists():
        with np.load(output_path) as stored:
            if stored["names"].tolist() == names and stored["prompts"].tolist() == prompts:
                return
    template_sums = []
    for prompt in prompts:
        texts = [template.format(prompt) for template in _PROMPT_TEMPLATES]
        template_sums.append(sum(encoder.encode_text(text).vector for text in texts))
    vectors = normalize_vectors(np.array(template_sums))
    vectors -= vectors.mean(axis=0)  # the component that all texts share distinguishes none
    quantization_steps = np.abs(vectors).max(axis=1) / 127
    dataset_means = []
    for dataset in background_datasets:
        encodings = dataset.read_all_encodings()
        dataset_means.append((encodings.whole.mean(axis=0), encodings.regions.mean(axis=(0, 1))))
    np.savez_compressed(
        output_path,
        names=names,
        prompts=prompts,
        codes=np.rint(vectors / quantization_steps[:, None]).astype(np.int8),
        steps=quantization_steps,
        means=np.mean(dataset_means, axis=0),
    )

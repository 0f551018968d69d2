"""Fit the model that recognizes personal names and nonsense: python -m calibration.text_kinds

It prints the fraction of each group of texts that is recognized, by cross-validation.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from calibration.text_kind_examples import build_examples
from semblant.ontology.taxonomy import Taxonomy
from semblant.ranking.calibration import get_calibration_path
from semblant.ranking.text_kinds import (
    TEXT_KINDS,
    TEXT_KINDS_SUFFIX,
    compute_text_features,
    is_candidate_text,
    predict_text_kind,
)
from semblant.vision.siglip import SiglipEncoder

FOLD_COUNT = 5


def main() -> None:
    encoder, taxonomy = SiglipEncoder(), Taxonomy()
    examples = build_examples()
    texts = [text for group_texts in examples.values() for text in group_texts]
    groups = np.array([group for group, group_texts in examples.items() for _ in group_texts])
    labels = [TEXT_KINDS.index(group) + 1 if group in TEXT_KINDS else 0 for group in groups]
    features = np.array([compute_text_features(text, encoder.encode_text(text)) for text in texts])
    model = LogisticRegression(fit_intercept=False, max_iter=2000)
    folds = KFold(FOLD_COUNT, shuffle=True, random_state=0)
    held_out_logits = cross_val_predict(
        model, features, labels, cv=folds, method="decision_function"
    )
    is_recognized = np.array(
        [
            is_candidate_text(text, taxonomy) and predict_text_kind(text, logits) is not None
            for text, logits in zip(texts, held_out_logits, strict=True)
        ]
    )
    for group, group_texts in examples.items():
        print(f"{group:30}{is_recognized[groups == group].mean():7.1%} of {len(group_texts)}")
    weights = model.fit(features, labels).coef_.astype(np.float32)
    np.save(get_calibration_path(encoder.space, TEXT_KINDS_SUFFIX), weights)


if __name__ == "__main__":
    main()

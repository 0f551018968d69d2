"""Score pictures against the text vectors of the vocabulary's concepts."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Array, copy_to_device, get_array_module
from semblant.encoding import Encoding
from semblant.ontology.taxonomy import Taxonomy

LOGIT_SCALE = 100  # close to the encoder's scale, so that score differences are log odds

# Within a family, concepts are mutually exclusive: a region is a tiger or a cat, not both.
_FAMILY_LABELS = (
    "animal, food, drink, plant, vehicle, clothing, furniture, musical instrument, sport, room, "
    "building, structure, landform, water, body part, tool, container, appliance, electronics"
).split(", ")
# These describe only whole pictures, but featureless regions score high on them.
_WHOLE_PICTURE_LABELS = (
    "screenshot, web page, meme, selfie, group photo, aerial view, satellite image, collage, "
    "black and white photo, cartoon, anime, pixel art, abstract art, illustration, wallpaper"
).split(", ")


class LexiconScores(NamedTuple):
    """Arrays of shape (concepts, pictures, 1 + regions). The whole picture precedes its regions."""

    concept_scores: Array
    subtree_scores: Array  # the maximum over the concept and its descendants
    family_margins: Array  # the subtree score minus the family's maximum, so never above 0


class _LexiconTables(NamedTuple):
    """The lexicon's constant arrays, on one device."""

    text_vectors: Array  # (concepts, dimensions)
    mean_scores: Array  # (concepts, 2): on the mean picture, and on the mean region
    log_subtree_sizes: Array  # (concepts, 1): the logarithm of the size of each concept's subtree
    whole_picture_rows: Array
    family_indexes: Array  # (concepts)
    family_rows: list[Array]  # the concepts of each family
    subtree_rows: list[Array]  # each (subtrees, concepts), with the root in the first column

    def copy_to_device(self, reference: Array) -> "_LexiconTables":
        """Return these tables on the device of the array `reference`."""
        copies: list[Array] = [
            [copy_to_device(array, reference) for array in table]
            if isinstance(table, list)
            else copy_to_device(table, reference)
            for table in self
        ]
        return _LexiconTables(*copies)


class Lexicon:
    """The vocabulary's text vectors, loaded from the calibration file at `path`.

    It scores NumPy arrays on the CPU, and PyTorch tensors on their device.
    """

    def __init__(self, path: Path, taxonomy: Taxonomy) -> None:
        with np.load(path) as arrays:
            self.concept_names: list[str] = arrays["names"].tolist()
            text_vectors = arrays["codes"] * arrays["steps"][:, None] * np.float32(LOGIT_SCALE)
            mean_scores = text_vectors @ arrays["means"].T
        self.row_by_concept = {name: row for row, name in enumerate(self.concept_names)}
        family_roots = _find_concept_names(taxonomy, _FAMILY_LABELS)
        whole_picture_concepts = _find_concept_names(taxonomy, _WHOLE_PICTURE_LABELS)
        subtrees = [[row] for row in range(len(self.concept_names))]
        family_indexes = np.zeros(len(self.concept_names), np.int64)
        for row, name in enumerate(self.concept_names):
            lineage = taxonomy.get_lineage(name)
            matches = (index for index, root in enumerate(family_roots, 1) if root in lineage)
            family_indexes[row] = next(matches, 0)
            for ancestor in lineage[1:]:
                if ancestor in self.row_by_concept:
                    subtrees[self.row_by_concept[ancestor]].append(row)
        self._host_tables = _LexiconTables(
            text_vectors,
            mean_scores,
            np.log([[len(subtree)] for subtree in subtrees]).astype(np.float32),
            np.array([self.row_by_concept[name] for name in whole_picture_concepts]),
            family_indexes,
            [np.flatnonzero(family_indexes == index) for index in range(len(family_roots) + 1)],
            _stack_subtrees(subtrees),
        )
        self._tables_by_device: dict[object, _LexiconTables] = {}

    def score_concepts(self, encodings: Encoding) -> LexiconScores:
        """Score every concept on a batch: `encodings` has a first axis of pictures."""
        xp = get_array_module(encodings.whole)
        tables = self._get_tables(encodings.whole)
        vectors = xp.concatenate([encodings.whole[:, None], encodings.regions], axis=1)
        scores = tables.text_vectors @ vectors.reshape(-1, vectors.shape[2]).T
        scores = scores.reshape(-1, *vectors.shape[:2])
        capped_rows = tables.whole_picture_rows
        scores[capped_rows] = xp.minimum(scores[capped_rows], scores[capped_rows, :, :1])
        subtree_scores = xp.asarray(scores, copy=True)
        for rows in tables.subtree_rows:
            subtree_scores[rows[:, 0]] = xp.amax(scores[rows], axis=1)
        family_maxima = xp.stack([xp.amax(scores[rows], axis=0) for rows in tables.family_rows])
        family_margins = subtree_scores - family_maxima[tables.family_indexes]
        return LexiconScores(scores, subtree_scores, family_margins)

    def compute_signals(self, scores: LexiconScores) -> dict[str, Array]:
        """Return the calibration signals by name. Each broadcasts to (concepts, pictures)."""
        concept_scores, subtree_scores, family_margins = scores
        xp = get_array_module(concept_scores)
        tables = self._get_tables(concept_scores)
        take_along_axis = np.take_along_axis if xp is np else xp.take_along_dim
        log_softmax = subtree_scores - xp.log(xp.exp(concept_scores).sum(axis=0))
        best_region = subtree_scores[..., 1:].argmax(axis=2)[..., None] + 1
        return {
            "whole": subtree_scores[..., 0],
            "own whole": concept_scores[..., 0],
            "whole share": log_softmax[..., 0],
            "whole lead": family_margins[..., 0],
            "region": take_along_axis(subtree_scores, best_region, 2)[..., 0],
            "mean region": concept_scores[..., 1:].mean(axis=2),
            "region share": xp.amax(log_softmax[..., 1:], axis=2),
            "region lead": take_along_axis(family_margins, best_region, 2)[..., 0],
            "usual whole": tables.mean_scores[:, :1],
            "usual region": tables.mean_scores[:, 1:],
            "breadth": tables.log_subtree_sizes,
        }

    def _get_tables(self, reference: Array) -> _LexiconTables:
        """Return the tables on the device of `reference`. They are copied there on first use."""
        if reference.device not in self._tables_by_device:
            self._tables_by_device[reference.device] = self._host_tables.copy_to_device(reference)
        return self._tables_by_device[reference.device]


def _find_concept_names(taxonomy: Taxonomy, labels: list[str]) -> list[str]:
    """Return the concept name for each of `labels`, omitting those that `taxonomy` lacks."""
    return [concept.name for label in labels if (concept := taxonomy.find_concept(label))]


def _stack_subtrees(subtrees: list[list[int]]) -> list[Array]:
    """Return `subtrees`, lists of concept rows with the root first, as arrays of equal-length rows.

    Each is padded to a power of two with its root, and there is one array for each length, so that
    a few operations reduce all subtrees. Leaves are omitted.
    """
    tables_by_width = defaultdict(list)
    for rows in subtrees:
        if len(rows) > 1:
            width = 1 << (len(rows) - 1).bit_length()
            tables_by_width[width].append(rows + rows[:1] * (width - len(rows)))
    return [np.array(table) for table in tables_by_width.values()]

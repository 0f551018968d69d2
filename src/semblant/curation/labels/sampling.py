"""Select the entries to which the models are fitted, and assign them to folds."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from semblant.common.arrays import Floats, Ids
from semblant.curation.labels.batches import ClassMapping, LabelBatch
from semblant.curation.labels.class_models import TrainingSample
from semblant.curation.labels.classifiers import FOLD_COUNT
from semblant.curation.labels.label_sets import LabelSet
from semblant.session.read_session import ReadSession

_MAX_RANDOM_ENTRY_COUNT = 5000
_MAX_RANDOM_ANNOTATION_COUNT = 30_000
_MAX_CLASS_EXAMPLE_COUNT = 32  # that a rare class adds to the random sample
_MAX_ADDED_ENTRY_COUNT = 10_000  # for all rare classes together
_MIN_NEAR_DUPLICATE_COSINE = 0.96
_MAX_GROUP_SHARE = 0.25  # of a class's entries; a larger group is a kind of picture, not copies
_MIN_SPLIT_GROUP_SIZE = 8
_ROW_BATCH_SIZE = 512


def draw_training_sample(
    session: ReadSession, label_set: LabelSet, mapping: ClassMapping
) -> TrainingSample:
    """Return all entries of a small `label_set`, or else a sample that includes every class."""
    batch = LabelBatch(session, label_set, mapping, _select_entries(label_set))
    first_classes = batch.is_labelled.argmax(axis=1)
    groups = _group_near_duplicates(batch.embeddings, first_classes)
    # Assigning the groups in the order of their class spreads a small class over the folds.
    _, first_rows = np.unique(groups, return_index=True)
    group_ranks = np.argsort(np.argsort(first_classes[first_rows], kind="stable"))
    weights = (1 / np.bincount(groups)[groups]).astype(np.float32)
    return TrainingSample(batch, group_ranks[groups] % FOLD_COUNT, weights)


def _select_entries(label_set: LabelSet) -> Ids:
    """Return random entries, followed by further ones for the classes that those rarely have."""
    entry_count = len(label_set.slots)
    order = np.random.default_rng(0).permutation(entry_count)
    annotation_totals = np.bincount(label_set.entry_indexes, minlength=entry_count)[order].cumsum()
    fitting_count = np.searchsorted(annotation_totals, _MAX_RANDOM_ANNOTATION_COUNT) + 1
    random_count = min(int(fitting_count), _MAX_RANDOM_ENTRY_COUNT)

    keys = np.sort(label_set.classes * entry_count + np.argsort(order)[label_set.entry_indexes])
    classes, ranks = np.divmod(keys, entry_count)
    ranks_in_class = np.arange(len(keys)) - np.searchsorted(classes, classes)
    example_count = _MAX_ADDED_ENTRY_COUNT // len(label_set.class_names)
    is_needed = ranks_in_class < np.clip(example_count, 4, _MAX_CLASS_EXAMPLE_COUNT)
    return order[np.union1d(ranks[is_needed], np.arange(min(random_count, entry_count)))]


def _group_near_duplicates(embeddings: Floats, classes: Ids) -> Ids:
    """Return a group index for each row, from 0, which near-duplicates share.

    In a uniform data set, such as one camera's frames, a whole class can exceed the cosine. It
    would then have no examples outside its fold, so a group of that size is dissolved.
    """
    row_count = len(embeddings)
    earliest_rows = np.empty(row_count, np.int64)
    for start in range(0, row_count, _ROW_BATCH_SIZE):
        end = start + _ROW_BATCH_SIZE
        is_similar = embeddings[start:end] @ embeddings[:end].T >= _MIN_NEAR_DUPLICATE_COSINE
        earliest_rows[start:end] = is_similar.argmax(axis=1)
    rows = np.arange(row_count)
    graph = coo_array((np.ones(row_count), (rows, earliest_rows)), (row_count, row_count))
    groups = connected_components(graph, directed=False)[1]
    group_sizes = np.bincount(groups)[groups]
    max_sizes = np.maximum(_MAX_GROUP_SHARE * np.bincount(classes), _MIN_SPLIT_GROUP_SIZE)
    is_dissolved = group_sizes >= max_sizes[classes]
    return np.unique(np.where(is_dissolved, row_count + rows, groups), return_inverse=True)[1]

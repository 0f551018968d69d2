"""Create the queries of a task, and determine which pictures are relevant to each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.errors import InputError
from semblant.evaluation.corpus import EvaluationCorpus
from semblant.evaluation.plan import EvaluationPlan

MIN_CLASS_PICTURE_COUNT = 5  # smaller classes are excluded from the mean of classes


class EvaluationQuery(NamedTuple):
    """Hold a query and its ground truth."""

    text_or_index: str | int  # the query text, or an example picture's corpus index
    classes: Sequence[str]
    relevant_indices: Sequence[int] = ()  # for a caption, the corpus indices of its pictures


class RelevanceRule(NamedTuple):
    """Define relevance as sharing a label with the query, other than `ignored_labels`."""

    name: str
    ignored_labels: frozenset[str] = frozenset()

    def get_relevance_mask(self, corpus: EvaluationCorpus, query: EvaluationQuery) -> Mask:
        """Return a mask over `corpus` of the pictures that are relevant to `query`.

        Labels are not used if the query lists its `relevant_indices`.
        """
        relevance_mask = np.zeros(len(corpus.slots), bool)
        if query.relevant_indices:
            relevance_mask[list(query.relevant_indices)] = True
        else:
            for label in set(query.classes) - self.ignored_labels:
                relevance_mask[corpus.indices_by_label[label]] = True
        return relevance_mask


def create_relevance_rules(corpus: EvaluationCorpus, plan: EvaluationPlan) -> list[RelevanceRule]:
    """Return the task's relevance rule, and for the task "examples" possibly a stricter one.

    The strict rule is added if a picture has both an ignored label and another label.
    """
    if plan.task != "examples":
        return [RelevanceRule("its own picture" if plan.task == "captions" else "holds the class")]
    ignored = plan.protocol.ignored_labels.intersection(corpus.classes)
    rules = [RelevanceRule("shares a label")]
    if any(ignored.intersection(labels) and set(labels) - ignored for labels in corpus.labels):
        rules.append(
            RelevanceRule(f"shares a label other than {' or '.join(sorted(ignored))}", ignored)
        )
    return rules


def create_evaluation_queries(
    corpus: EvaluationCorpus, plan: EvaluationPlan
) -> list[EvaluationQuery]:
    """Return the task's queries, or a seeded random sample of `plan.max_query_count` of them.

    There is one query per labelled picture ("examples"), per large enough class ("names"), or per
    distinct caption. Raise `InputError` if there is none.
    """
    if plan.task == "examples":
        queries = [
            EvaluationQuery(index, labels) for index, labels in enumerate(corpus.labels) if labels
        ]
    elif plan.task == "names":
        frequent_labels = (
            label
            for label, indices in corpus.indices_by_label.items()
            if len(indices) >= MIN_CLASS_PICTURE_COUNT
        )
        queries = [EvaluationQuery(label.replace("_", " "), [label]) for label in frequent_labels]
    else:
        indices_by_caption = defaultdict(list)  # pictures may share a caption
        for index, copies in enumerate(corpus.file_groups):
            for file in copies:
                for caption in file.captions:
                    indices_by_caption[caption].append(index)
        queries = [
            EvaluationQuery(text, corpus.labels[indices[0]], indices)
            for text, indices in indices_by_caption.items()
        ]
    if not queries:
        raise InputError(
            f"There are no queries: a class needs {MIN_CLASS_PICTURE_COUNT} pictures "
            "that can be read."
        )
    shuffled_indices = np.random.default_rng(plan.seeds[0]).permutation(len(queries))
    sampled_indices = shuffled_indices[: plan.max_query_count]
    return [queries[index] for index in np.sort(sampled_indices)]


def assign_folds(corpus: EvaluationCorpus, plan: EvaluationPlan) -> Ids:
    """Return each picture's cross-validation fold, stratified by its set of labels.

    All pictures are in fold 0 unless the task is "examples" with labels=given.
    """
    if plan.protocol.labels != "given" or plan.task != "examples":
        return np.zeros(len(corpus.slots), np.int64)
    shuffled = np.random.default_rng(plan.seeds[0]).permutation(len(corpus.slots)).tolist()
    return np.argsort(sorted(shuffled, key=corpus.labels.__getitem__)) % plan.protocol.folds

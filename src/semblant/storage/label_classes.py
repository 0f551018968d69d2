"""Identify the classes of a label import that only group other classes."""

from collections.abc import Sequence

from semblant.datatypes.predictions import LabelClass

NO_CONCEPT = ""  # the concept of a supercategory that has no annotations


def find_supercategory_indexes(classes: Sequence[LabelClass]) -> list[int]:
    """Return the indexes of the classes that are the supercategory of another class.

    COCO's `person`, which is its own supercategory, is an ordinary class.
    """
    supercategories = {label_class.supercategory for label_class in classes}
    return [
        index
        for index, label_class in enumerate(classes)
        if label_class.name in supercategories and label_class.name != label_class.supercategory
    ]

"""Index the user's tag corrections by concept and by slot, for the two forms of the merge.

An added tag counts as a keyword. A wrong tag removes the predictions, labels and keywords of its
concept and of all descendants. It does not remove an added tag.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.ontology.taxonomy import Taxonomy
from semblant.session.video_frames import VideoFrames

if TYPE_CHECKING:
    from semblant.storage.user_data import StoredCorrection


class TagCorrections:
    """The `corrections` whose concept is in `taxonomy`. A video's apply to all of its frames."""

    def __init__(
        self,
        corrections: "Iterable[StoredCorrection]",
        taxonomy: Taxonomy,
        frames: VideoFrames,
        slot_count: int,
    ) -> None:
        self._taxonomy = taxonomy
        self._frames = frames
        self._slot_count = slot_count
        self.by_slot: dict[int, list[StoredCorrection]] = {}  # a video has its first frame's slot
        self._added_slots: dict[str, list[int]] = defaultdict(list)
        self._rejected_slots: dict[str, list[int]] = defaultdict(list)
        for correction in corrections:
            if correction.concept in taxonomy:
                self.by_slot.setdefault(correction.slot, []).append(correction)
                index = self._added_slots if correction.is_present else self._rejected_slots
                index[correction.concept].append(correction.slot)

    def __bool__(self) -> bool:
        return bool(self.by_slot)

    def list_concepts(self, slot: int, *, is_present: bool) -> list[str]:
        """Return the added concepts of the picture or video in `slot`, or else the wrong ones."""
        return [
            each.concept for each in self.by_slot.get(slot, ()) if each.is_present == is_present
        ]

    def get_added_slots(self, concepts: Collection[str]) -> dict[str, Ids]:
        """Return {concept: slots} for those of `concepts` that were added to a picture."""
        return {
            name: self._frames.expand_slots(slots)
            for name, slots in self._added_slots.items()
            if name in concepts
        }

    def compute_rejected_mask(self, concept: str) -> Mask:
        """Return the mask of the slots in which `concept` or an ancestor is marked wrong."""
        mask = np.zeros(self._slot_count, bool)
        for name in self._find_rejected_lineage(concept):
            mask[self._frames.expand_slots(self._rejected_slots[name])] = True
        return mask

    def group_concepts(self, concepts: Collection[str]) -> Iterator[tuple[list[str], Mask | bool]]:
        """Partition `concepts`. Yield each group, and the slots where it is not marked wrong.

        The second item is a mask, or True for all slots.
        """
        if not self._rejected_slots:
            yield list(concepts), True
            return
        groups = defaultdict(list)
        for name in concepts:
            groups[self._find_rejected_lineage(name)].append(name)
        for rejected_names, names in groups.items():
            yield names, ~self.compute_rejected_mask(names[0]) if rejected_names else True

    def omit_rejected_slots(self, concept: str, slots: Ids) -> Ids:
        """Return those of `slots` in which `concept` is not marked wrong."""
        if not self._find_rejected_lineage(concept):
            return slots
        return slots[~self.compute_rejected_mask(concept)[slots]]

    def _find_rejected_lineage(self, concept: str) -> frozenset[str]:
        """Return those of `concept` and its ancestors that are marked wrong in any picture."""
        if not self._rejected_slots:
            return frozenset()
        return frozenset(self._rejected_slots.keys() & self._taxonomy.get_lineage(concept))

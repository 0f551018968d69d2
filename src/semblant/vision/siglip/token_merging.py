"""Run the draft picture tower, which merges similar tokens between its stages."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from semblant.common.arrays import Floats, Mask
from semblant.vision.onnx.runtime import OnnxSession, open_onnx_session
from semblant.vision.regions import cluster_by_ward_linkage
from semblant.vision.siglip.checkpoint import PATCH_COUNT


class MergeStep(NamedTuple):
    """A merge between the attention and the MLP of one block."""

    block_index: int
    token_count: int  # that remain
    attention_exponent: float  # the higher it is, the less a token that others attend to is merged


# A merge in the first three blocks disturbs the few tokens that collect the global information.
MERGE_STEPS = (MergeStep(3, 98, 1.5), MergeStep(6, 72, 1))
STAGE_FILE_NAMES = [f"stage-{index}.onnx" for index in range(len(MERGE_STEPS) + 1)]

_EPSILON = 1e-8  # keeps the weight of a token that receives no attention above 0


@dataclass(frozen=True)
class DraftTower:
    """The graphs of the stages, in order."""

    stages: list[OnnxSession]

    @classmethod
    def load_for_bulk(cls, directory: Path) -> "DraftTower":
        """Load the stages for throughput: prepacked, with one core for each call."""
        return cls([open_onnx_session(directory / name, bulk=True) for name in STAGE_FILE_NAMES])

    def run_stages(self, patches: NDArray[np.uint8]) -> tuple[Floats, Floats]:
        """Return tokens (1, patches, hidden size) and their cosines (patches, patches).

        Patches that were merged have the same token.
        """
        token_by_patch = np.arange(PATCH_COUNT)
        outputs = self.stages[0].run_inference(patches=patches)
        for step, stage in zip(MERGE_STEPS, self.stages[1:], strict=True):
            tokens, (similarities,), (attention,) = outputs
            sizes = np.bincount(token_by_patch).astype(np.float32)
            received_attention = (sizes[:, None] * attention).sum(axis=0) + _EPSILON
            members = _cluster_tokens(similarities, received_attention / sizes, sizes, step)
            token_by_patch = members.argmax(axis=0)[token_by_patch]
            weights = members * received_attention
            outputs = stage.run_inference(
                tokens=tokens,
                weights=weights / weights.sum(axis=1, keepdims=True),
                sizes=(members * sizes).sum(axis=1)[None],
            )
        tokens, (cosines,) = outputs
        return tokens[:, token_by_patch], cosines[token_by_patch][:, token_by_patch]


def _cluster_tokens(
    similarities: Floats, attention_per_patch: Floats, sizes: Floats, step: MergeStep
) -> Mask:
    """Return the membership (merged tokens, tokens), from Ward's cost with weighted tokens.

    `sizes` has each token's number of patches, which each receive `attention_per_patch`.
    """
    inverse_weights = 1 / (sizes * attention_per_patch**step.attention_exponent)
    costs = np.maximum(1 - similarities, 0) / np.add.outer(inverse_weights, inverse_weights)
    return cluster_by_ward_linkage(np.sqrt(squareform(costs, checks=False)), step.token_count)

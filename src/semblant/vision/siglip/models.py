"""Run the built SigLIP graphs."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Floats, normalize_vectors
from semblant.encoding import Encoding
from semblant.vision.encoder import EncodedText
from semblant.vision.onnx.runtime import OnnxSession, open_onnx_session
from semblant.vision.siglip.checkpoint import (
    PATCH_COUNT,
    PATCH_GRID_SIDE,
    REGION_COUNT,
    SIGLIP_HIDDEN_SIZE,
    TEXT_TOKEN_COUNT,
)
from semblant.vision.siglip.inputs import extract_patches
from semblant.vision.siglip.tokenizer import SiglipTokenizer

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_TOWER_FILE_NAME = "picture.onnx"
POOLING_HEAD_FILE_NAME = "head.onnx"
TEXT_TOWER_FILE_NAME = "text.onnx"
TOKEN_TABLE_FILE_NAME = "tokens.npy"
TOKENIZER_PIECES_FILE_NAME = "pieces.arrays"


@dataclass(frozen=True)
class PictureModel:
    """The picture tower and pooling head, loaded for low latency or for throughput."""

    tower: OnnxSession
    head: OnnxSession

    @classmethod
    def load_for_query(cls, directory: Path) -> "PictureModel":
        """Load both graphs for low latency: memory-mapped, with several cores for each call."""
        return cls(
            open_onnx_session(directory / PICTURE_TOWER_FILE_NAME),
            open_onnx_session(directory / POOLING_HEAD_FILE_NAME),
        )

    @classmethod
    def load_for_bulk(cls, directory: Path) -> "PictureModel":
        """Load both graphs for throughput: prepacked, with one core for each call."""
        return cls(
            open_onnx_session(directory / PICTURE_TOWER_FILE_NAME, bulk=True),
            open_onnx_session(directory / POOLING_HEAD_FILE_NAME, bulk=True),
        )

    def encode_picture(self, image: "Image") -> Encoding:
        """Return the embeddings of `image` and of its regions."""
        tokens, cosines, *_ = self.tower.run_inference(patches=extract_patches(image))
        return encode_tokens(self.head, tokens, cosines[0])

    def compute_global_embedding(self, image: "Image") -> Floats:
        """Return the unit vector of the entire `image`, without clustering its regions."""
        tokens = self.tower.run_inference(patches=extract_patches(image))[0]
        zero_weights = np.zeros((REGION_COUNT, PATCH_COUNT), np.float32)
        return normalize_vectors(_pool_tokens(self.head, tokens, zero_weights)[0])

    def encode_patches(self, image: "Image") -> Floats:
        """Return the unit features (rows, columns, hidden size) of the patches of `image`."""
        tokens = self.tower.run_inference(patches=extract_patches(image))[0]
        features = tokens.reshape(PATCH_GRID_SIDE, PATCH_GRID_SIDE, SIGLIP_HIDDEN_SIZE)
        return normalize_vectors(features)


def encode_tokens(head: OnnxSession, tokens: Floats, cosines: Floats) -> Encoding:
    """Return a picture's global and region embeddings, from a tower's `tokens` and `cosines`."""
    from semblant.vision.regions import build_region_encoding  # SciPy is slow to import

    return build_region_encoding(cosines, partial(_pool_tokens, head, tokens))


def _pool_tokens(head: OnnxSession, tokens: Floats, pooling_weights: Floats) -> Floats:
    """Return the global vector, then one for each row of `pooling_weights`, unnormalized."""
    vectors: Floats = head.run_inference(tokens=tokens, shares=pooling_weights)[0][0]
    return vectors


@dataclass(frozen=True)
class TextModel:
    """The tokenizer and the text tower."""

    tokenizer: SiglipTokenizer
    tower: OnnxSession

    @classmethod
    def load_for_query(cls, directory: Path, *, allow_spinning: bool = True) -> "TextModel":
        """Load the tokenizer and the text tower from the build `directory`, memory-mapped."""
        token_table = np.load(directory / TOKEN_TABLE_FILE_NAME, mmap_mode="r")
        return cls(
            SiglipTokenizer(directory / TOKENIZER_PIECES_FILE_NAME, token_table),
            open_onnx_session(
                directory / TEXT_TOWER_FILE_NAME,
                skip_optimization=True,
                allow_spinning=allow_spinning,
            ),
        )

    @classmethod
    def load_for_busy_cores(cls, directory: Path) -> "TextModel":
        """Load as `load_for_query` does, for a process that competes with another for the cores."""
        return cls.load_for_query(directory, allow_spinning=False)

    def encode_text(self, text: str) -> EncodedText:
        """Return the unit vector of `text` in lower case, truncated to the token limit."""
        embedded, token_count = self.tokenizer.embed_text(text)
        vector = normalize_vectors(self.tower.run_inference(embedded=embedded)[0][0, 0])
        return EncodedText(vector, token_count, cut=token_count >= TEXT_TOKEN_COUNT)

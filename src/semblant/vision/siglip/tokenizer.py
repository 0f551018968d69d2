"""Convert text to rows of the token embedding table.

Loading SentencePiece's 256,000 pieces takes longer than the text tower does. Only the pieces that
occur in a text can affect its tokenization, so each text gets a small model with only those.
"""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from semblant.common.array_file import map_arrays, write_arrays
from semblant.common.arrays import Floats, Ids
from semblant.vision.siglip.checkpoint import TEXT_TOKEN_COUNT

_PADDING_TOKEN_ID = 0
_END_TOKEN_ID = 1


def write_tokenizer_pieces(model_path: Path, output_path: Path) -> None:
    """Convert the SentencePiece model at `model_path` to the array file of `SiglipTokenizer`.

    Each piece is a separate protocol buffer, indexed by the CRC-32 of its text. Concatenated
    protocol buffers parse as one message, so any subset of them forms a model.
    """
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto.FromString(model_path.read_bytes())
    records = [ModelProto(pieces=[piece]).SerializeToString() for piece in model.pieces]
    texts = [piece.piece for piece in model.pieces]
    text_types = ModelProto.SentencePiece.NORMAL, ModelProto.SentencePiece.USER_DEFINED
    special_ids = [i for i, piece in enumerate(model.pieces) if piece.type not in text_types]
    hashes = np.array([zlib.crc32(text.encode()) for text in texts], np.uint32)
    model.ClearField("pieces")
    arrays = {
        "records": np.frombuffer(b"".join(records), np.uint8),
        "starts": np.cumsum([0, *map(len, records)]),
        "hashes": np.sort(hashes),
        "ids": np.argsort(hashes),
        "special": np.array(special_ids),
        "longest": np.array(max(map(len, texts))),
        "rest": np.frombuffer(model.SerializeToString(), np.uint8),
    }
    write_arrays(output_path, arrays)


class SiglipTokenizer:
    """Tokenizes with a file from `write_tokenizer_pieces`, and embeds with `token_table`."""

    def __init__(self, pieces_path: Path, token_table: NDArray[Any]) -> None:
        self._pieces = map_arrays(pieces_path)
        self._token_table = token_table
        self._normalizer = self._create_processor(self._pieces["special"])

    def embed_text(self, text: str) -> tuple[Floats, int]:
        """Return the padded token embeddings (1, tokens, hidden size), and the token count.

        For a text that is far too long, the count covers only a prefix that exceeds the limit. The
        text is converted to lower case, and the count is taken before truncation to the limit.
        """
        max_character_count = (TEXT_TOKEN_COUNT + 1) * self._pieces["longest"]
        token_ids = self.get_token_ids(text.lower()[:max_character_count])
        truncated_ids = [*token_ids[: TEXT_TOKEN_COUNT - 1], _END_TOKEN_ID]
        padded_ids = truncated_ids + [_PADDING_TOKEN_ID] * (TEXT_TOKEN_COUNT - len(truncated_ids))
        return self._token_table[padded_ids][None].astype(np.float32), len(token_ids)

    def get_token_ids(self, text: str) -> list[int]:
        """Return the token ids that the complete SentencePiece model gives for `text`."""
        piece_ids = self._find_candidate_pieces(self._normalizer.normalize(text))
        token_ids: list[int] = piece_ids[self._create_processor(piece_ids).encode(text)].tolist()
        return token_ids

    def _find_candidate_pieces(self, text: str) -> Ids:
        """Return the sorted ids of the special pieces, and of those that may occur in `text`."""
        pieces = self._pieces
        lengths = range(1, min(len(text), int(pieces["longest"])) + 1)
        substrings = {text[i : i + length] for i in range(len(text)) for length in lengths}
        hashes = np.array([zlib.crc32(substring.encode()) for substring in substrings], np.uint32)
        starts = pieces["hashes"].searchsorted(hashes, "left")
        stops = pieces["hashes"].searchsorted(hashes, "right")
        piece_ids = set(pieces["special"].tolist())
        for start, stop in zip(starts, stops, strict=True):
            if start < stop:
                piece_ids.update(pieces["ids"][start:stop].tolist())
        return np.array(sorted(piece_ids))

    def _create_processor(self, piece_ids: Ids) -> Any:
        """Return a SentencePiece processor whose token ids are indices into `piece_ids`."""
        records = self._pieces["records"].data
        starts = self._pieces["starts"]
        spans = zip(starts[piece_ids].tolist(), starts[piece_ids + 1].tolist(), strict=True)
        piece_records = (records[start:stop] for start, stop in spans)
        model_proto = b"".join([*piece_records, self._pieces["rest"].data])
        return SentencePieceProcessor(model_proto=model_proto)

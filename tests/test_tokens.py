import random

import pytest
from sentencepiece import SentencePieceProcessor

from semblant.progress import ignore_progress
from semblant.vision.siglip import SiglipEncoder
from semblant.vision.siglip.models import TextModel

TEXTS = [
    "",
    " ",
    "a dog  on\na beach",
    "猫と犬",
    "Ünï ́code 👩‍🚀",
    "<eos> <table>",
    "\U000e0100\0",
    "=" * 99,
]


@pytest.mark.usefixtures("real")
def test_query_tokenizer_matches_the_full_tokenizer():
    cache = SiglipEncoder().cache
    rng = random.Random(0)
    full_tokenizer = SentencePieceProcessor(
        str(cache.fetch_published_files(ignore_progress) / "tokenizer.model")
    )
    random_texts = [
        full_tokenizer.decode(
            [rng.randrange(rng.choice([600, 256_000])) for _ in range(length % 9)]
        )
        for length in range(300)
    ]
    for text in TEXTS + random_texts:
        tokenizer = cache.load_component(TextModel.load_for_query).tokenizer
        assert tokenizer.get_token_ids(text) == full_tokenizer.encode(text)

"""Planning a query: concurrent text encoding, and the log of the plan."""

import threading

from support import ColourEncoder, get_hit_names, open_fake_library, write_solid_picture

BARRIER_TIMEOUT_SECONDS = 60


class RendezvousEncoder(ColourEncoder):
    """An encoder that, given a `barrier`, needs text and an example to be encoded concurrently."""

    barrier = None

    def encode_text(self, text):
        if self.barrier:
            self.barrier.wait()
        return super().encode_text(text)

    def encode_example(self, image):
        if self.barrier:
            self.barrier.wait()
        return super().encode_example(image)


def test_text_is_encoded_while_the_example_is_prepared(photos, tmp_path):
    encoder = RendezvousEncoder()
    example_path = write_solid_picture(tmp_path / "maroon.png")
    with open_fake_library(tmp_path / "library", encoder=encoder) as library:
        library.index(photos)
        encoder.barrier = threading.Barrier(2, timeout=BARRIER_TIMEOUT_SECONDS)

        hits = library.search("red", like=example_path, where="name contains png", limit=1)

    assert get_hit_names(hits) == ["red.png"]


def test_the_plan_and_the_ranking_are_logged(lib, photos, caplog):
    lib.index(photos)

    with caplog.at_level("INFO", "semblant.search"):
        lib.search("red", where="name != lime.png", limit=1)

    assert "Query plan: TermSearch, terms: TextTerm, allowed pictures: 2" in caplog.text
    assert "scored pictures: 2, hits: 1" in caplog.text

"""Index thousands of generated pictures quickly, for tests of what follows the decoder."""

from semblant.media.decode import decode_picture
from semblant.media.decoder_pool import DecoderPool
from semblant.media.pixel_statistics import PixelStatistics


def use_fast_indexing(monkeypatch):
    """Decode in this process, and give every picture the same sharpness and monochrome flag."""

    def decode_in_process(pool, source, file_name, min_side, box=None, *options, **named_options):
        return decode_picture(source, min_side, box)

    monkeypatch.setattr(DecoderPool, "decode_picture", decode_in_process)
    monkeypatch.setattr(
        "semblant.analysis.file_encoding.measure_picture", lambda image: PixelStatistics(0, False)
    )

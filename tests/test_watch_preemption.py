"""While watching, a new file preempts a long pass, which then resumes without repeating work."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from PIL import Image
from printed_text import use_instant_reader
from slow_passes import SlowPass
from support import ColourEncoder, PatchDetector, get_hit_stems, wait_until, write_solid_picture
from videos import write_video

from semblant.analysis.text_pass import TextAnalyzer
from semblant.faces.analyzer import FaceAnalyzer

FILE_COUNT = 40


@pytest.fixture(autouse=True)
def configure_watching(monkeypatch):
    monkeypatch.setattr("semblant.analysis.executors.count_usable_cores", lambda: 1)
    monkeypatch.setattr("semblant.ingest.change_listener._DEBOUNCE_SECONDS", 0.1)


@pytest.fixture
def directory(tmp_path):
    for index in range(FILE_COUNT):
        write_solid_picture(tmp_path / f"photos/{index}.png", (index, 0, 0))
    return tmp_path / "photos"


@contextmanager
def watch_during_pass(lib, directory, slow_pass, **options):
    """Yield the future of the first report once `slow_pass` has begun. The exit finishes it."""

    def get_first_report():
        with closing(lib.watch(directory, **options)) as reports:
            return next(reports)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(get_first_report)
        try:
            wait_until(lambda: slow_pass.calls or future.done())
            yield future
        finally:
            slow_pass.finish_event.set()


def add_picture_and_wait(lib, directory, colour):
    write_solid_picture(directory / f"{colour}.png")
    wait_until(lambda: colour in get_hit_stems(lib.search(colour, limit=1)))


@pytest.mark.parametrize(
    ("model_class", "method_name", "options"),
    [
        (PatchDetector, "detect", {"objects": True}),
        (TextAnalyzer, "analyze_batch", {"text": "all"}),
        (FaceAnalyzer, "analyze_batch", {"faces": True}),
    ],
)
def test_new_file_is_searchable_before_the_pass_ends(
    lib, directory, monkeypatch, fake_faces, model_class, method_name, options
):
    use_instant_reader(monkeypatch)
    slow_pass = SlowPass(monkeypatch, model_class, method_name)
    options = {"objects": False, "text": False} | options

    with watch_during_pass(lib, directory, slow_pass, **options) as future:
        add_picture_and_wait(lib, directory, "cyan")
        assert len(slow_pass.calls) < FILE_COUNT

    assert len(slow_pass.calls) == FILE_COUNT + 1
    assert future.result().added == FILE_COUNT + 1
    assert future.result().unchanged == 0
    assert lib.check().ok


def test_new_picture_is_searchable_before_the_videos(lib, tmp_path, monkeypatch):
    for index in range(FILE_COUNT):
        image = Image.new("RGB", (32, 32), (5 * index, 0, 0))
        write_video(tmp_path / f"videos/{index}.mp4", [image])
    slow_pass = SlowPass(monkeypatch, ColourEncoder, "encode_picture")

    with watch_during_pass(lib, tmp_path / "videos", slow_pass, objects=False, text=False):
        add_picture_and_wait(lib, tmp_path / "videos", "cyan")
        assert lib.status().videos < FILE_COUNT

    assert lib.status().videos == FILE_COUNT
    assert len(slow_pass.calls) == FILE_COUNT + 1


def test_pass_advances_under_a_steady_trickle(lib, directory, monkeypatch):
    monkeypatch.setattr("semblant.ingest.change_listener._DEBOUNCE_SECONDS", 60)
    monkeypatch.setattr("semblant.ingest.change_listener._MAX_DEBOUNCE_SECONDS", 0)
    slow_pass = SlowPass(monkeypatch, PatchDetector, "detect")
    colours = "cyan", "lime", "blue"

    with watch_during_pass(lib, directory, slow_pass, text=False) as future:
        for colour in colours:
            add_picture_and_wait(lib, directory, colour)

        def change_file_and_count_calls():
            (directory / "upload").write_text(str(len(slow_pass.calls)))
            return len(slow_pass.calls)

        initial_count = len(slow_pass.calls)
        wait_until(lambda: change_file_and_count_calls() > initial_count + len(colours))
        assert not future.done()

    assert len(slow_pass.calls) == FILE_COUNT + len(colours)
    assert future.result().examined == FILE_COUNT + len(colours)


def test_a_changing_log_file_does_not_preempt(lib, directory, monkeypatch, caplog):
    monkeypatch.setattr("semblant.ingest.change_listener._MAX_DEBOUNCE_SECONDS", 0)
    caplog.set_level("INFO", "semblant")
    slow_pass = SlowPass(monkeypatch, PatchDetector, "detect")

    def change_log_and_count_calls():
        (directory / "editor.log").write_text(str(len(slow_pass.calls)))
        return len(slow_pass.calls)

    with watch_during_pass(lib, directory, slow_pass, text=False):
        wait_until(lambda: change_log_and_count_calls() > 6)

    assert caplog.messages.count("Scanning: started") == 1

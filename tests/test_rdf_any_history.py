"""After any sequence of changes, the updated RDF store has the triples of a fresh export."""

import random
import shutil
from itertools import count

import numpy as np
import pytest
from fake_faces import fake_faces, write_face_picture  # noqa: F401
from printed_text import use_instant_reader, write_encoded_text
from rdf_stores import assert_store_is_current, record_store_writes
from support import ColourEncoder, PatchDetector, write_coco_file, write_object_picture
from tagged_pictures import write_takeout_sidecar
from test_keywords import build_keyword_packet
from toy_analyzer import RednessAnalyzer
from video_scenes import write_scene_video

from semblant import Box
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import ConceptPrediction
from semblant.ontology.taxonomy import Taxonomy
from semblant.plugins import register_analyzer
from semblant.rdf import turtle
from semblant.session.read_session import ReadSession
from semblant.storage.custom_concepts import delete_custom_concept, store_custom_concept
from semblant.storage.database import open_writer
from semblant.vision.model_pair import ModelPair

CAPTION_TAG = 0x010E
CLASSES = "person", "dog", "cat", "car"
KEYWORDS = "poodle", "Zorblat", "People|Ann", "People|Bo", "Trips|Vexmoor", "abacus"
LABEL_CLASSES = "dog", "animal", "widgetron", "Zorblat"
COORDINATES = (48.86, 2.35), (59.91, 10.75), (43.77, 11.25)


class History:
    """Changes a library at random. Each method whose name starts with `change_` is an operation."""

    def __init__(self, library, directory, seed, analyzer):
        self.library = library
        self.directory = directory
        self.photos = directory / "photos"
        self.drive = directory / "drive"
        self.random = random.Random(seed)
        self.analyzer = analyzer
        self.numbers = count()
        for _ in range(6):
            self.write_picture(self.create_path())
        self.write_picture(self.drive / "removable.png")
        self.index(self.photos, self.drive)

    def index(self, *directories, **options):
        self.library.index(*directories, **{"text": False} | options)

    def create_path(self, suffix=".png"):
        directory = self.photos / self.random.choice("ab")
        directory.mkdir(parents=True, exist_ok=True)
        return directory / f"{next(self.numbers)}{suffix}"

    def sample_paths(self, path_count):
        return self.random.sample(sorted(self.photos.rglob("*.png")), path_count)

    def write_picture(self, path):
        objects = [
            (self.random.choice(CLASSES), 30 * index, 5, self.random.choice((0.3, 0.7, 1)))
            for index in range(self.random.randint(1, 3))
        ]
        write_object_picture(path, *objects, exif={CAPTION_TAG: f"caption {next(self.numbers)}"})

    def open_session(self, db):
        return ReadSession(self.library.path, db, ModelPair(ColourEncoder(), PatchDetector()))

    def change_by_adding(self):
        self.write_picture(self.create_path())
        self.index(objects=False)
        assert_store_is_current(self.library)
        self.index()

    def change_by_editing(self):
        self.write_picture(*self.sample_paths(1))
        self.index()

    def change_by_moving_and_copying(self):
        moved_path, copied_path = self.sample_paths(2)
        moved_path.rename(self.create_path(" 2019-07-01.png"))
        shutil.copy(copied_path, self.create_path())
        self.index()

    def change_by_swapping(self):
        first_path, second_path = self.sample_paths(2)
        first_content = first_path.read_bytes()
        first_path.write_bytes(second_path.read_bytes())
        second_path.write_bytes(first_content)
        self.index()

    def change_by_deleting(self):
        self.sample_paths(1)[0].unlink()
        self.write_picture(self.create_path())
        self.index()

    def change_by_forgetting(self):
        path = self.create_path()
        self.write_picture(path)
        self.index()
        path.unlink()
        self.index()
        self.library.forget(deleted=True)

    def change_offline_state(self):
        """The online copy provides `sem:path`, so each state of the drive has other triples."""
        shutil.copy(self.drive / "removable.png", self.create_path())
        self.index()
        assert_store_is_current(self.library)
        unplugged_drive = self.drive.rename(self.directory / "unplugged")
        self.index()
        assert_store_is_current(self.library)
        unplugged_drive.rename(self.drive)
        self.index()

    def change_keywords(self):
        for path in self.photos.rglob("*.xmp"):
            if self.random.random() < 0.5:
                path.unlink()
        for path in self.sample_paths(2):
            packet = build_keyword_packet(lightroom=self.random.sample(KEYWORDS, 2))
            path.with_suffix(".xmp").write_bytes(packet)
        self.index()

    def change_location(self):
        (path,) = self.sample_paths(1)
        latitude, longitude = self.random.choice(COORDINATES)
        position = {"latitude": latitude, "longitude": longitude}
        write_takeout_sidecar(path.with_suffix(".png.json"), geoData=position)
        self.index()

    def change_labels(self):
        classes = self.random.sample(LABEL_CLASSES, 2)
        annotations = {
            str(path.relative_to(self.photos)): [(self.random.choice(classes), 5, 5)]
            for path in self.sample_paths(3)
        }
        path = self.directory / self.random.choice(("first.json", "second.json"))
        self.index(self.photos, labels=write_coco_file(path, annotations, classes))

    def change_catalogue(self):
        column = self.random.choice(("artist", "year"))
        values = self.random.choice((("Klee", "Munch"), (1901, 1902)))
        names = [path.relative_to(self.photos) for path in self.sample_paths(2)]
        rows = [f"{name},{value}\n" for name, value in zip(names, values, strict=True)]
        path = self.directory / self.random.choice(("first.csv", "second.csv"))
        path.write_text(f"file,{column}\n{''.join(rows)}")
        self.index(self.photos, metadata=path)

    def change_text(self):
        write_encoded_text(self.create_path(), f"receipt {next(self.numbers)}")
        self.index()
        assert_store_is_current(self.library)
        self.index(text="all")

    def change_people(self):
        for left in (5, 60):
            write_face_picture(self.create_path(), (self.random.randint(10, 11), left, 5))
        self.index(faces=True)
        person = self.random.choice(self.library.list_people())
        self.library.name_person(person.id, self.random.choice(("Ann", "Cy")))
        assert_store_is_current(self.library)
        self.library.remove_face(person.face_id)

    def change_video(self):
        path = self.create_path(".mp4")
        scenes = [(colour, (self.random.choice(CLASSES), 5, 5)) for colour in ("red", "blue")]
        write_scene_video(path, *scenes)
        path.with_suffix(".xmp").write_bytes(build_keyword_packet(["Videoword"]))
        self.index(objects=False)
        assert_store_is_current(self.library)
        self.index()
        assert_store_is_current(self.library)
        path.unlink()
        self.index()

    def change_analyzer_results(self):
        self.analyzer.version = str(next(self.numbers))
        self.index()

    def change_by_retagging(self):
        with open_writer(self.library.path) as db:
            self.open_session(db).predictions.delete_all_predictions()
            db.commit()
        assert_store_is_current(self.library)
        self.index()

    def change_taught_concept(self):
        """Store what `teach` and `unteach` do, because they need a calibrated encoder."""
        name = "taught.blip"
        for parent in (*self.random.sample(("dog.n.01", "car.n.01"), 2), None):
            with open_writer(self.library.path) as db:
                session = self.open_session(db)
                predictions = []
                if parent:
                    examples = np.ones((1, 4), np.float32)
                    concept = CustomConcept(name, "blip", parent, False, None, examples)
                    store_custom_concept(db, session.pictures.space_id, concept)
                    slots = np.flatnonzero(session.has_files_mask)[:2].tolist()
                    prediction = ConceptPrediction(name, 0.9, "taught", Box(0, 0, 9, 9))
                    predictions = [(slot, prediction) for slot in slots]
                else:
                    delete_custom_concept(db, session.pictures.space_id, name)
                session.predictions.replace_concept_predictions([name], predictions)
                db.commit()
            assert_store_is_current(self.library)


class VersionAnalyzer(RednessAnalyzer):
    """Its results change with its version."""

    def analyze_batch(self, inputs):
        return [
            [item._replace(values={**item.values, "worker": self.version}) for item in items]
            for items in super().analyze_batch(inputs)
        ]


@pytest.fixture
def short_ontology(monkeypatch):
    """Omit the built-in concepts' triples, which are constant and would take most of the time."""
    built_in_taxonomy = Taxonomy()
    format_concept = turtle._format_concept

    def format_added_concept(concept):
        return "\n" if concept.name in built_in_taxonomy else format_concept(concept)

    monkeypatch.setattr(turtle, "_format_concept", format_added_concept)


OPERATIONS = [value for name, value in vars(History).items() if name.startswith("change_")]


@pytest.mark.parametrize(
    ("seed", "repeat_count"),
    [(0, 1), *(pytest.param(seed, 4, marks=pytest.mark.slow) for seed in range(1, 6))],
)
@pytest.mark.usefixtures("fake_faces", "short_ontology")
def test_the_updated_store_equals_an_export(lib, tmp_path, caplog, monkeypatch, seed, repeat_count):
    use_instant_reader(monkeypatch)
    pop_store_writes = record_store_writes(caplog)
    analyzer = VersionAnalyzer()
    with register_analyzer(analyzer):
        history = History(lib, tmp_path, seed, analyzer)
        assert_store_is_current(lib)
        operations = OPERATIONS * repeat_count
        history.random.shuffle(operations)
        for operation in operations:
            operation(history)
            assert_store_is_current(lib)
    store_writes = pop_store_writes()
    assert store_writes.count("Updating") > 2 * store_writes.count("Building")

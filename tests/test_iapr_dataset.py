"""The layout of IAPR TC-12, on a generated miniature of it."""

import shutil

import numpy as np
import pytest
from scipy.io import savemat
from support import (
    ColourEncoder,
    PatchDetector,
    get_hit_stems,
    open_fake_library,
    write_object_picture,
)

from semblant import InputError
from semblant.evaluation import evaluate
from semblant.exchange.datasets import read_dataset

DICTIONARY = ["beach", "horse", "tee-shirt"]
KEYWORDS_BY_SPLIT = {
    "Train": {"00/25": ("beach", "horse"), "01/1400": ("horse",)},
    "Test": {"00/26": ("beach", "tee-shirt")},
}
DESCRIPTIONS = {
    "00/25": "a horse & a cart;\n on a beach; ",
    "00/26": "a café by the Sacré Cœur;",
    "01/1400": "a brown horse;",
    "01/1401": "fog;",
}


def write_keyword_matrix(path, rows):
    cells = np.empty((1, 2), object)
    cells[0, 0] = cells[0, 1] = np.array(rows, np.uint8)
    savemat(path, {"I_z": cells})


@pytest.fixture
def root(tmp_path):
    archive = tmp_path / "copy/iaprtc12"
    for picture_id, description in DESCRIPTIONS.items():
        write_object_picture(archive / f"images/{picture_id}.jpg")
        for directory_name, text in (
            ("annotations_complete_eng", description),
            ("annotations", ""),
        ):
            path = archive / directory_name / f"{picture_id}.eng"
            path.parent.mkdir(parents=True, exist_ok=True)
            document = f"<DOC>\n<TITLE>A title</TITLE>\n<DESCRIPTION>{text}</DESCRIPTION>\n</DOC>"
            path.write_text(document, "cp1252")
    write_object_picture(archive / "additional_images/27/27000.jpg")
    directory = tmp_path / "copy/IAPRTC"
    directory.mkdir()
    (directory / "iaprtc12_dictionary.txt").write_text("\n".join(DICTIONARY) + "\n")
    for split, keywords_by_id in KEYWORDS_BY_SPLIT.items():
        (directory / f"iapr_{split.lower()}_list.txt").write_text("\r\n".join(keywords_by_id))
        rows = [[word in keywords for word in DICTIONARY] for keywords in keywords_by_id.values()]
        write_keyword_matrix(directory / f"IAPRTC-12_{split}Labels.mat", rows)
    return tmp_path / "copy"


class AnyTextEncoder(ColourEncoder):
    """A `ColourEncoder` that accepts descriptions, which are not the names of colours."""

    def encode_text(self, text):
        return super().encode_text("gray")


def evaluate_with_fake_models(path, library_path):
    return evaluate(path, encoder=AnyTextEncoder(), detector=PatchDetector(), library=library_path)


@pytest.mark.parametrize(
    "relative_path", [".", "iaprtc12", "IAPRTC", "iaprtc12/annotations_complete_eng"]
)
def test_keywords_are_labels_and_descriptions_are_captions(root, relative_path):
    dataset = read_dataset(root / relative_path)
    assert dataset.layout == "iapr"
    assert dataset.folder == root / "iaprtc12/images"
    assert [(each.path.stem, each.labels, each.captions) for each in dataset.pictures] == [
        ("25", ("beach", "horse"), ("a horse & a cart; on a beach;",)),
        ("26", ("beach", "tee-shirt"), ("a café by the Sacré Cœur;",)),
        ("1400", ("horse",), ("a brown horse;",)),
        ("1401", (), ("fog;",)),
    ]
    assert dataset.notes[-1].endswith("IAPRTC. Pictures that have none: 1.")


def test_keywords_are_found_inside_the_archive(root):
    shutil.move(root / "IAPRTC", root / "iaprtc12/keywords")
    assert read_dataset(root / "iaprtc12").pictures[0].labels == ("beach", "horse")


def test_missing_picture_is_reported(root):
    (root / "iaprtc12/images/01/1400.jpg").unlink()
    assert read_dataset(root).missing == ("images/01/1400.jpg",)


def test_pictures_with_keywords_are_the_queries(root, tmp_path):
    evaluation = evaluate_with_fake_models(root, tmp_path / "library")
    assert evaluation.pictures == 4
    assert evaluation.results[0].queries == 3


def test_archive_without_keywords_runs_the_captions(root, tmp_path):
    shutil.rmtree(root / "IAPRTC")
    evaluation = evaluate_with_fake_models(root / "iaprtc12", tmp_path / "library")
    assert evaluation.parameters["task"] == "captions"
    assert evaluation.results[0].queries == 4
    assert "captions and no labels" in evaluation.table()


def test_index_imports_keywords_and_descriptions(root, tmp_path):
    with open_fake_library(tmp_path / "library") as library:
        library.index(root / "iaprtc12", labels=root)
        hits = library.search(where="given:horse")
        assert {hit.path.parent.parent.name for hit in hits} == {"images"}
        assert get_hit_stems(hits) == {"25", "1400"}
        assert get_hit_stems(library.search(where="caption contains café")) == {"26"}


def test_matrix_of_another_shape_is_rejected(root):
    write_keyword_matrix(root / "IAPRTC/IAPRTC-12_TestLabels.mat", [[1, 0]])
    with pytest.raises(InputError, match=r"shape \(1, 2\), but iapr_test_list.txt has 1 pictures"):
        read_dataset(root)


def test_corrupt_matrix_is_rejected(root):
    (root / "IAPRTC/IAPRTC-12_TestLabels.mat").write_bytes(b"truncated")
    with pytest.raises(InputError, match=r"TestLabels\.mat has no readable cell array"):
        read_dataset(root)


def test_missing_dictionary_is_rejected(root):
    (root / "IAPRTC/iaprtc12_dictionary.txt").unlink()
    with pytest.raises(InputError, match=r"Cannot read .*iaprtc12_dictionary\.txt"):
        read_dataset(root)

"""Teaching never discards examples or shadows a word silently, and a concept can be extended."""

import json
import shutil

import pytest
from click.testing import CliRunner
from support import get_hit_stems

from semblant import ConceptConflictError, InputError, Library
from semblant.cli import main


@pytest.fixture
def copied_library(real, tmp_path):
    return Library(shutil.copytree(real.path, tmp_path / "library"))


def test_replacing_states_what_was_discarded(copied_library, samples, caplog):
    first = copied_library.teach("Blip", samples / "coins.png", samples / "moon.png")
    assert first.notes == ()
    second = copied_library.teach("blip", samples / "coins.png", samples / "coffee.png")
    assert second.discarded_example_count == 1
    assert "discarded 1 earlier example." in second.notes[0]
    assert caplog.messages == list(second.notes)


def test_shadowing_a_built_in_concept_is_reported_once(copied_library, samples):
    (note,) = copied_library.teach("Motorcycle", samples / "chelsea.png", is_a="cat").notes
    assert '"Motorcycle" is a built-in concept, found in 2 pictures.' in note
    assert copied_library.teach("Motorcycle", samples / "coins.png", extend=True).notes == ()


def test_without_replace_a_conflict_changes_nothing(copied_library, samples):
    copied_library.teach("Blip", samples / "coins.png", replace=False)
    revision = copied_library.status().revision
    with pytest.raises(ConceptConflictError, match="discards 1 earlier example"):
        copied_library.teach("Blip", samples / "coffee.png", replace=False)
    with pytest.raises(ConceptConflictError, match="found in 2 pictures"):
        copied_library.teach("motorcycle", samples / "chelsea.png", is_a="cat", replace=False)
    assert copied_library.status().revision == revision
    assert get_hit_stems(copied_library.search(where="blip")) == {"coins"}


def test_extending_keeps_the_examples_the_label_and_the_parent(copied_library, samples):
    copied_library.teach("Blip", samples / "coins.png", is_a="dog")
    taught = copied_library.teach(
        "BLIP", samples / "coins.png", samples / "coffee.png", extend=True
    )
    assert taught.example_count == 2
    assert taught.label == "Blip"
    assert taught.is_a == "dog"
    assert get_hit_stems(copied_library.search(where="blip")) == {"coins", "coffee"}


def test_extending_can_change_the_parent(copied_library, samples):
    copied_library.teach("cat", samples / "chelsea.png")
    with pytest.raises(ConceptConflictError, match="built-in concept"):
        copied_library.teach("cat", is_a="dog", extend=True, replace=False)
    taught = copied_library.teach("cat", is_a="dog", extend=True)
    assert taught.is_a == "dog"
    assert taught.example_count == 1


def test_extending_needs_a_taught_concept(copied_library, samples):
    with pytest.raises(InputError, match="cannot extend 'Blip'"):
        copied_library.teach("Blip", samples / "coins.png", extend=True)


def test_the_example_limit_counts_earlier_examples(copied_library, samples, monkeypatch):
    monkeypatch.setattr("semblant.teaching.commands.MAX_TEACHING_EXAMPLES", 1)
    copied_library.teach("Blip", samples / "coins.png")
    with pytest.raises(InputError, match="at most 1 examples, got 2"):
        copied_library.teach("Blip", samples / "coffee.png", extend=True)


def test_teach_command_extends_and_replaces(copied_library, samples):
    def run_teach(file_name, *options):
        arguments = [
            "teach",
            "Blip",
            str(samples / file_name),
            "--library",
            str(copied_library.path),
        ]
        return CliRunner().invoke(main, [*arguments, *options])

    run_teach("coins.png")
    assert "It now has 2 examples." in run_teach("coffee.png", "--extend").stdout
    assert run_teach("moon.png", "--no-replace").exit_code == 2
    replaced = run_teach("moon.png", "--json")
    assert "discarded 2 earlier examples" in replaced.stderr
    assert json.loads(replaced.stdout)["discarded_example_count"] == 2

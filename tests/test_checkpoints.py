"""Non-default model checkpoints and devices."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from support import get_hit_names, get_report_counts, run_python_code

from semblant import InputError, Library, ModelError
from semblant.cli import main
from semblant.encoding import Space
from semblant.vision.pytorch import TransformersEncoder
from semblant.vision.siglip import SiglipEncoder

OTHER_MODEL = "google/siglip-base-patch16-224"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "cpu, cuda"),
        ({"model": "clip"}, "neither a directory nor a name"),
        ({"model": "../no/such"}, "neither a directory nor a name"),
        ({"model": OTHER_MODEL, "encoder": SiglipEncoder()}, "encoder cannot be combined"),
    ],
)
def test_invalid_model_or_device_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        Library(**options)


@pytest.mark.parametrize("option", [("--device", "cuda"), ("--model", OTHER_MODEL)])
def test_missing_torch_extra_prints_the_install_command(tmp_path, photos, monkeypatch, option):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = CliRunner().invoke(main, ["index", str(photos), *option])
    assert "-m pip install 'torch>=" in result.output
    assert not (tmp_path / "default-library").exists()


def test_search_does_not_download_an_unindexed_model(real):
    with pytest.raises(InputError, match=rf"Library\(model='{OTHER_MODEL}'\)\.index"):
        Library(real.path, model=OTHER_MODEL).search("a cat")
    named_library = Library(real.path, model=SiglipEncoder.space.model.upper(), device="cpu")
    assert named_library.search("a cat") == real.search("a cat")


def save_tiny_clip(directory, seed):
    """Save a CLIP model with random weights and a single-letter vocabulary to `directory`."""
    import torch
    from transformers import CLIPConfig, CLIPImageProcessorPil, CLIPModel, CLIPTokenizer

    letters = [chr(n) + suffix for suffix in ("", "</w>") for n in range(97, 123)]
    tokens = [*letters, "<|startoftext|>", "<|endoftext|>"]
    layer_config = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    layer_config["num_attention_heads"] = 2
    text_config = layer_config | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    torch.manual_seed(seed)
    model = CLIPModel(
        CLIPConfig(text_config=text_config, vision_config=layer_config, projection_dim=24)
    ).eval()
    tokenizer = CLIPTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=[])
    components = model, tokenizer, CLIPImageProcessorPil()
    for component in components:
        component.save_pretrained(directory)
    return components


@pytest.mark.torch
class TestWithTorch:
    def test_torch_and_onnx_vectors_are_compatible(self, tmp_path, real, samples):
        for n, path in enumerate(sorted(samples.iterdir())):
            (tmp_path / str(n % 2)).mkdir(exist_ok=True)
            shutil.copy(path, tmp_path / str(n % 2))
        Library(tmp_path / "l", device="torch-cpu").index(tmp_path / "0")
        lib = Library(tmp_path / "l")
        assert get_report_counts(lib.index(tmp_path / "0", tmp_path / "1")) == {
            "added": 9,
            "unchanged": 9,
        }
        assert lib.status().models == real.status().models
        for text in ("a cat", "a rocket", "a cup of coffee", "an astronaut", "a flag"):
            assert get_hit_names(lib.search(text)) == get_hit_names(real.search(text))

    def test_second_siglip_model_coexists_with_the_default(self, tmp_path, real, samples):
        lib = Library(tmp_path / "l", model=OTHER_MODEL)
        lib.index(samples, objects=False)
        assert get_hit_names(lib.search("a cat", limit=1)) == ["chelsea.png"]
        (flag_hit,) = lib.search("a flag", limit=1)
        assert flag_hit.path.name == "astronaut.png"
        assert flag_hit.box.right < 256
        default_library = Library(lib.path, model=SiglipEncoder.space.model)
        default_library.index()
        assert default_library.search("a cat") == real.search("a cat")
        assert np.vecdot(lib.vectors()[1], default_library.vectors()[1]).max() < 0.5
        code = "import semblant, sys; print(semblant.Library(sys.argv[1]).search('a cat')[0].score)"
        offline_environment = os.environ | {"HF_HUB_OFFLINE": "1"}
        best_score = lib.search("a cat")[0].score
        assert float(run_python_code(code, lib.path, env=offline_environment)) == pytest.approx(
            best_score, abs=1e-4
        )

    def test_clip_embeddings_match_transformers(self, tmp_path, samples):
        model, tokenizer, processor = save_tiny_clip(tmp_path / "clip", 0)
        image = Image.open(samples / "astronaut.png")
        encoder = TransformersEncoder(str(tmp_path / "clip"))
        inputs = tokenizer("a dog", return_tensors="pt") | processor(image, return_tensors="pt")
        expected = model(**inputs)
        encoding = encoder.encode_picture(image)
        assert encoding.whole == pytest.approx(expected.image_embeds[0].tolist(), abs=1e-4)
        text = encoder.encode_text("A dog")
        assert text.vector == pytest.approx(expected.text_embeds[0].tolist(), abs=1e-4)
        assert text.cut is False
        assert encoder.encode_text("dog " * 30).cut is True
        assert encoding.regions.shape == (16, 24)
        assert encoding.members.shape == (16, 7, 7)

    def test_local_model_supports_every_command_and_detects_changed_weights(
        self, tmp_path, samples
    ):
        # The directory has the default model's name, but must not get its calibration.
        directory = tmp_path / SiglipEncoder.space.model
        save_tiny_clip(directory, 0)
        Library(tmp_path / "l", model=directory).index(samples, method="kernel")
        lib = Library(tmp_path / "l")
        cat_path = samples / "chelsea.png"
        assert get_hit_names(lib.search(like=cat_path.read_bytes(), limit=1)) == ["chelsea.png"]
        assert get_hit_names(lib.search(where="cat", limit=1)) == ["chelsea.png"]
        assert lib.search(like=cat_path, box=(0, 0, 99, 99), cutoff=False)
        assert lib.search(like=cat_path, method="kernel")
        assert lib.describe(cat_path).objects[0].mask.any()
        assert lib.check().ok
        save_tiny_clip(directory, 1)
        lib.close()
        stale_encoder = TransformersEncoder(
            str(directory), recorded_space=Space(str(directory), "earlier", "", 24, 16)
        )
        with pytest.raises(ModelError, match="changed while it was in use"):
            stale_encoder.encode_text("cat")
        assert lib.search("cat").pending == 18
        lib.index()
        assert len(lib.search("cat")) == 18

    def test_unusable_device_or_model_raises_model_error(self, tmp_path, photos):
        with pytest.raises(ModelError, match="finds no device cuda:99"):
            Library(device="cuda:99").index(photos)
        (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
        with pytest.raises(ModelError, match="of the kind bert"):
            Library(model=tmp_path).index(photos)
        save_tiny_clip(tmp_path / "clip", 0)
        (tmp_path / "clip/model.safetensors").write_bytes(b"cut")
        with pytest.raises(ModelError, match="Cannot load the model"):
            Library(model=tmp_path / "clip").index(photos)

"""Audits with captions from a tiny BLIP model."""

import shutil

import pytest
import torch
import transformers
from PIL import Image

from tests.support import tiny


@pytest.fixture(scope="module")
def blip(tmp_path_factory):
    torch.manual_seed(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tiny.WORDS]
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BlipConfig(
        text_config=sizes
        | {"vocab_size": len(tokens), "bos_token_id": 2, "sep_token_id": 3, "encoder_hidden_size": 16},
        vision_config=sizes | {"image_size": 16, "patch_size": 8},
    )
    model, directory = transformers.BlipForConditionalGeneration(config), tmp_path_factory.mktemp("blip")
    for weight in model.parameters():
        weight.data += 0.5 * torch.randn_like(weight)  # makes the caption depend on the image
    model.text_decoder.cls.predictions.decoder.bias.data[:5] -= 3  # penalizes special tokens, so that it is not empty
    model.save_pretrained(directory)
    image_processor = transformers.BlipImageProcessor(size={"height": 16, "width": 16})
    transformers.BlipProcessor(image_processor, transformers.BertTokenizer(vocab=vocabulary)).save_pretrained(directory)
    return directory


def generate_stock_captions(directory, images):
    processor = transformers.BlipProcessor.from_pretrained(directory)
    model = transformers.BlipForConditionalGeneration.from_pretrained(directory)
    outputs = (
        model.generate(**processor(Image.fromarray(image), return_tensors="pt"), max_new_tokens=40) for image in images
    )
    return [processor.decode(tokens[0], skip_special_tokens=True) for tokens in outputs]


def test_captioner_matches_stock_captions_and_adds_notice(audit, read_scores, sd1, blip, tmp_path, monkeypatch):
    images = {name: tiny.generate_images(8, seed) for seed, name in enumerate(("members", "holdout"), start=1)}
    captions = {name: generate_stock_captions(blip, images[name]) for name in images}
    assert len(set(captions["members"])) > 1
    datasets = {name: tiny.write_dataset(tmp_path / name, images[name], captions[name]) for name in images}
    audit(sd1, **datasets, attack="loss-ratio")
    expected = read_scores("loss-ratio")

    for directory in datasets.values():
        (directory / "metadata.jsonl").unlink()
    result = audit(sd1, **datasets, attack="loss-ratio", captioner=blip)
    assert read_scores("loss-ratio") == expected
    assert any("without the true captions" in text for text in (*result.reasons, *result.notices))

    monkeypatch.delattr("noiseprobe.models.captioner.Captioner")  # the next audit must read the store
    audit(sd1, **datasets, attack="loss-ratio", captioner=shutil.copytree(blip, tmp_path / "copy"))
    assert read_scores("loss-ratio") == expected


def test_inspect_rejects_captioner_when_captions_are_unused(cli, sd1, ddpm, blip):
    assert "cannot be used with --prompt" in cli("inspect", **vars(sd1), captioner=blip, prompt="a").output
    assert "with an unconditional model" in cli("inspect", **vars(ddpm), captioner=blip).output

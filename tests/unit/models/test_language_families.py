"""Comparison of Qwen-Image, Flux.2 and Sana with their stock pipelines and diffusers' training scripts."""

import json
import shutil

import diffusers
import pytest
import torch
from diffusers.loaders import single_file_utils
from safetensors.torch import load_file, save_file

import noiseprobe
from noiseprobe.config.sizes import Size
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.models.families.base import read_schedule
from noiseprobe.models.formats.conditioning import ConditioningSettings
from noiseprobe.training.lora import attach_lora
from noiseprobe.training.losses import TrainingBatch, draw_denoiser_inputs, run_forward_pass
from noiseprobe.training.saved_files import list_saved_files
from tests.support import stock, tiny
from tests.support.loaders import PROMPTS, load_local_model, measure_difference_to_stock, resolve_model_ref
from tests.support.lora_files import create_lora_pipeline, save_diffusers_lora
from tests.support.single_files import convert_to_original_keys
from tests.support.tiny_families import update_json

FAMILY_NAMES = ["qwen-image", "flux2", "flux2-klein", "sana"]
IMAGES = tiny.generate_images(2, seed=5)
LONG_PROMPT = " My [IMG] {Garden} " + "in snow " * 400  # exceeds every family's token count
SCHEDULER_FILE = "scheduler/scheduler_config.json"
TRAINING_SETTINGS = {"steps": 2, "batch_size": 2, "learning_rate": 0.02, "resolution": 16, "device": "cpu"}


@pytest.fixture
def members(tmp_path):
    return tiny.write_dataset(tmp_path / "members", tiny.generate_images(16, 1), tiny.generate_captions(16, 1))


@pytest.fixture
def copy_base(get_family_base, tmp_path):
    """Return a function that copies a family's base with `overrides` in one of its JSON files."""

    def copy_with_overrides(name, relative_path, **overrides):
        directory = shutil.copytree(get_family_base(name), tmp_path / "copy")
        update_json(directory / relative_path, **overrides)
        return directory

    return copy_with_overrides


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_generate_matches_stock(get_family_base, name):
    model, pipeline = load_local_model(get_family_base(name)), stock.load_pipeline(get_family_base(name))
    assert measure_difference_to_stock(model, pipeline, (16, 16), 3.5) < 1e-5
    assert measure_difference_to_stock(model, pipeline, (24, 16), 1) < 1e-5


def test_klein_lora_of_diffusers_script_reads_the_layers_of_that_script(get_family_base, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(base := get_family_base("flux2-klein"), (), ["to_q"])
    save_diffusers_lora(pipeline, state_dicts, tmp_path)
    (tmp_path / "README.md").write_text("# Flux.2 [Klein] DreamBooth LoRA - run")
    model = load_local_model(tmp_path, base)
    assert measure_difference_to_stock(model, pipeline, text_encoder_out_layers=(10, 20, 30)) < 1e-5
    assert measure_difference_to_stock(model, pipeline) > 1e-4


def test_distilled_klein_ignores_guidance_and_has_another_digest(get_family_base, copy_base):
    directory = copy_base("flux2-klein", "model_index.json", is_distilled=True)
    model, base_model = load_local_model(directory), load_local_model(get_family_base("flux2-klein"))
    pipeline = stock.load_pipeline(directory)
    assert measure_difference_to_stock(model, pipeline) < 1e-5 < measure_difference_to_stock(base_model, pipeline)
    assert model.ref.digest != base_model.ref.digest


@pytest.mark.parametrize(
    ("overrides", "stock_overrides"),
    [
        ({"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3}, {}),
        ({"algorithm_type": "sde-dpmsolver++"}, {"algorithm_type": "dpmsolver++", "solver_order": 1}),
    ],
    ids=["euler", "stochastic"],
)
def test_sana_with_first_order_sampler_matches_stock(copy_base, overrides, stock_overrides):
    model = load_local_model(copy_base("sana", SCHEDULER_FILE, **overrides))
    pipeline, config = stock.load_pipeline(model.ref.directory), model.ref.scheduler | stock_overrides
    pipeline.scheduler = getattr(diffusers, config["_class_name"]).from_config(config, **stock_overrides)
    assert measure_difference_to_stock(model, pipeline) < 1e-5


def test_sana_with_recorded_instruction_matches_stock(get_family_base):
    base, lines = get_family_base("sana"), ["Describe the scene", "User Prompt: "]
    model = load_local_model(base, conditioning=ConditioningSettings(prompt_instruction="\n".join(lines)))
    pipeline = stock.load_pipeline(base)
    assert measure_difference_to_stock(model, pipeline, complex_human_instruction=lines) < 1e-5
    assert measure_difference_to_stock(model, pipeline) > 1e-4
    expected_tokens = pipeline.encode_prompt(LONG_PROMPT, complex_human_instruction=lines)[0]
    assert torch.allclose(model.embed([LONG_PROMPT])["tokens"], expected_tokens, atol=1e-5)
    assert model.get_token_texts("fox")[:6] == [None, None, "f", "o", "x", None]


@torch.no_grad()
def compute_script_losses(pipeline, prompts, inputs):
    """Return the losses of diffusers' DreamBooth script for `pipeline`, with the noise and timesteps of `inputs`."""
    vae, network, pixels = pipeline.vae, pipeline.transformer, tiny.convert_to_tensor(IMAGES)
    noise, timesteps = inputs.noised_latents.noise, inputs.model_timesteps
    assert torch.isin(timesteps, diffusers.FlowMatchEulerDiscreteScheduler().timesteps).all()
    if isinstance(pipeline, diffusers.SanaPipeline):
        clean = vae.encode(pixels).latent * vae.config.scaling_factor
        tokens, mask, *_ = pipeline.encode_prompt(prompts)
        arguments = {"timestep": timesteps * network.config.timestep_scale, "encoder_attention_mask": mask}
    elif isinstance(pipeline, diffusers.QwenImagePipeline):
        torch.manual_seed(0)
        sample = vae.encode(pixels[:, :, None]).latent_dist.sample()[:, :, 0]
        mean, std = (torch.tensor(vae.config[key]).view(-1, 1, 1) for key in ("latents_mean", "latents_std"))
        clean, noise = (pipeline._pack_latents(tensor, *noise.shape) for tensor in ((sample - mean) / std, noise))
        tokens, mask = pipeline.encode_prompt(prompts, max_sequence_length=512)
        arguments = {"timestep": timesteps / 1000, "encoder_hidden_states_mask": mask, "img_shapes": [(1, 4, 4)] * 2}
    else:
        patches = pipeline._encode_vae_image(pixels, None)
        clean, noise = map(pipeline._pack_latents, (patches, pipeline._patchify_latents(noise)))
        tokens, text_ids = pipeline.encode_prompt(prompts)
        arguments = {"timestep": timesteps / 1000, "guidance": torch.ones(2), "txt_ids": text_ids}
        arguments["img_ids"] = pipeline._prepare_latent_ids(patches)
    sigmas = timesteps.view(-1, *[1] * (clean.ndim - 1)) / 1000
    output = network((1 - sigmas) * clean + sigmas * noise, tokens, **arguments).sample
    return (output - (noise - clean)).square().flatten(1).mean(dim=1)


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_training_loss_matches_diffusers_script(get_family_base, name):
    model, prompts = load_local_model(get_family_base(name)), [LONG_PROMPT, "snow"]
    inputs = draw_denoiser_inputs(model, TrainingBatch(0, IMAGES, prompts, [0, 1]), seed=0)
    expected = compute_script_losses(stock.load_pipeline(get_family_base(name)), prompts, inputs)
    assert run_forward_pass(model, inputs).losses.tolist() == pytest.approx(expected.tolist(), rel=1e-5)


@pytest.mark.parametrize("name", FAMILY_NAMES)
@torch.inference_mode()
def test_prediction_does_not_depend_on_other_prompts_in_batch(get_family_base, name):
    model = load_local_model(get_family_base(name))
    latents, timestep = model.encode(IMAGES[[0, 0]]), torch.tensor(500.0)
    expected = model.predict(latents[:1], timestep, model.embed(["snow"]))[0]
    other_output, output = model.predict(latents, timestep, model.embed([LONG_PROMPT, "snow"]))
    assert (output - expected).abs().max() < 1e-5 < (other_output - expected).abs().max()


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_token_texts_are_aligned_with_embeddings(get_family_base, name):
    model = load_local_model(get_family_base(name))
    texts, tokens = model.get_token_texts("red fox"), model.embed(["red fox", "red bridge"])["tokens"]
    assert "".join(filter(None, texts)) == "red fox"
    # The encoders are causal, so the embeddings first differ where the prompts do. Left padding shifts a whole row.
    if name != "flux2":
        first_difference = int(((tokens[0] - tokens[1]).abs().amax(dim=1) > 1e-4).nonzero()[0])
        assert "".join(filter(None, texts[:first_difference])).strip() == "red"
    else:
        assert len(texts) == tokens.shape[1]
        assert not any(texts[:400])


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_diffusers_lora_matches_stock(get_family_base, name, tmp_path):
    base = get_family_base(name)
    directory = save_diffusers_lora(*create_lora_pipeline(base, text_encoders=()), tmp_path)
    pipeline, model = stock.load_pipeline(base), load_local_model(directory, base)
    assert measure_difference_to_stock(model, pipeline, guidance=1) > 1e-4
    pipeline.load_lora_weights(directory)
    assert measure_difference_to_stock(model, pipeline, guidance=1) < 1e-5


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_finetuned_lora_loads_in_diffusers(get_family_base, name, members, tmp_path):
    base = get_family_base(name)
    target = noiseprobe.finetune(base=base, data=members, out=tmp_path / "lora", lora_rank=2, **TRAINING_SETTINGS)
    pipeline, model = stock.load_pipeline(base), load_local_model(target)
    assert measure_difference_to_stock(model, pipeline, guidance=1) > 1e-3
    pipeline.load_lora_weights(target)
    assert measure_difference_to_stock(model, pipeline, guidance=1) < 1e-5
    keys = load_file(target / "pytorch_lora_weights.safetensors")
    assert sum("single_transformer_blocks" in key for key in keys) == (4 if name.startswith("flux2") else 0)


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_full_finetune_saves_complete_pipeline(get_family_base, name, members, tmp_path):
    base = get_family_base(name)
    target = noiseprobe.finetune(base=base, data=members, out=tmp_path / "full", **TRAINING_SETTINGS)
    for path in list_saved_files(target, resolve_model_ref(base)):
        (tmp_path / "uploaded" / path).parent.mkdir(exist_ok=True, parents=True)
        shutil.copyfile(target / path, tmp_path / "uploaded" / path)
    model, pipeline = load_local_model(target), stock.load_pipeline(tmp_path / "uploaded")
    assert measure_difference_to_stock(model, pipeline, guidance=1) < 1e-5
    assert torch.equal(model.embed(PROMPTS)["tokens"], load_local_model(base).embed(PROMPTS)["tokens"])
    assert (tmp_path / "uploaded/tokenizer/processor_config.json").exists() == (name == "flux2")


@pytest.mark.parametrize("name", FAMILY_NAMES)
@pytest.mark.parametrize("lora_rank", [None, 2])
def test_every_trainable_parameter_gets_gradient(get_family_base, name, lora_rank):
    """Distributed training fails on a parameter without one."""
    model = load_local_model(get_family_base(name))
    model.denoiser = attach_lora(model.denoiser, lora_rank) if lora_rank else model.denoiser.requires_grad_(True)
    model.freeze_unused_parameters()
    inputs = draw_denoiser_inputs(model, TrainingBatch(0, IMAGES[:1], ["snow"], [0]), seed=0)
    run_forward_pass(model, inputs).losses.sum().backward()
    assert {weight.grad is not None for weight in model.denoiser.parameters() if weight.requires_grad} == {True}


def test_dp_sgd_trains_sana_only_as_lora(get_family_base, members, tmp_path):
    settings = TRAINING_SETTINGS | {"base": get_family_base("sana"), "data": members, "defense": "dp-sgd", "epsilon": 8}
    with pytest.raises(noiseprobe.InputError, match=r"dp-sgd cannot train .*SanaTransformer2DModel.*--lora-rank"):
        noiseprobe.finetune(out=tmp_path / "full", **settings)
    weights = load_file(
        noiseprobe.finetune(out=tmp_path / "lora", lora_rank=2, **settings) / "pytorch_lora_weights.safetensors"
    )
    assert all(weight.any() for weight in weights.values())


def test_audit_detects_overfitted_sana(get_family_base, members, tmp_path):
    holdout = tiny.write_dataset(tmp_path / "holdout", tiny.generate_images(16, 2), tiny.generate_captions(16, 2))
    settings = TRAINING_SETTINGS | {"steps": 300, "batch_size": 8, "learning_rate": 2e-3}
    target = noiseprobe.finetune(base=get_family_base("sana"), data=members, out=tmp_path / "target", **settings)
    steps = {"inversion_steps": 10, "sampling_steps": 10, "reference_models": 0}
    result = noiseprobe.audit(
        target=target, members=members, holdout=holdout, **steps, out=tmp_path / "out", device="cpu"
    )
    assert [control.detail for control in result.controls if control.held is False] == []
    assert result.verdict == "fail"
    assert result.provenance["target"]["scheduler"] == "DPMSolverMultistepScheduler"


@pytest.mark.parametrize("name", ["flux2", "flux2-klein", "sana"])
def test_key_rules_invert_diffusers_converters(get_family_base, name):
    denoiser = load_local_model(get_family_base(name)).denoiser
    weights = {key: torch.randn_like(weight) for key, weight in denoiser.state_dict().items()}
    if name == "sana":  # Its converter predates the QK norms, and requires two tensors that it discards.
        weights = {
            key: weight
            for key, weight in weights.items()
            if not key.endswith(("q.weight", "k.weight")) or "norm" not in key
        }
        original_weights = convert_to_original_keys(denoiser, weights) | {"pos_embed": 0, "y_embedder.y_embedding": 0}
        restored_weights = single_file_utils.convert_sana_transformer_to_diffusers(original_weights)
    else:
        original_weights = convert_to_original_keys(denoiser, weights)
        assert not original_weights.keys() & weights.keys()
        restored_weights = single_file_utils.convert_flux2_transformer_checkpoint_to_diffusers(original_weights)
    assert restored_weights.keys() == weights.keys()
    assert all(torch.equal(restored_weights[key], weights[key]) for key in weights)


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_single_file_with_original_keys_loads(get_family_base, name, tmp_path):
    base = get_family_base(name)
    denoiser = load_local_model(base).denoiser
    weights = {key: torch.randn(weight.shape) for key, weight in denoiser.state_dict().items()}
    original_weights = weights if name == "qwen-image" else convert_to_original_keys(denoiser, weights)
    if name == "sana":
        original_weights |= {"pos_embed": torch.zeros(1, 64, 32), "y_embedder.y_embedding": torch.zeros(300, 16)}
    save_file(original_weights, tmp_path / "model.safetensors")
    loaded_weights = load_local_model(tmp_path / "model.safetensors", base).denoiser.state_dict()
    assert all(torch.equal(loaded_weights[key], weights[key]) for key in weights)


@pytest.mark.parametrize(
    ("name", "expected_shape", "size_multiple"),
    [("qwen-image", (16, 128, 128), 16), ("flux2", (32, 128, 128), 16), ("sana", (32, 32, 32), 32)],
)
def test_geometry_of_full_size_configs(get_family_base, name, expected_shape, size_multiple, tmp_path):
    directory = shutil.copytree(get_family_base(name), tmp_path / "model")
    for part in ("transformer", "vae"):  # The defaults of diffusers' classes are the released architectures.
        with torch.device("meta"):
            network = getattr(diffusers, json.loads((directory / part / "config.json").read_text())["_class_name"])()
        network.save_config(directory / part)
    geometry = resolve_model_ref(directory).geometry
    assert (geometry.get_noise_shape(Size(1024, 1024)), geometry.size_multiple) == (expected_shape, size_multiple)
    assert geometry.resolution == 1024


@pytest.mark.parametrize(
    ("name", "relative_path", "overrides", "message"),
    [
        ("qwen-image", "model_index.json", {"_class_name": "QwenImageEditPipeline"}, "QwenImageEditPipeline is not"),
        ("qwen-image", "transformer/config.json", {"zero_cond_t": True}, "sets zero_cond_t"),
        ("sana", "model_index.json", {"_class_name": "SanaSprintPipeline"}, "SanaSprintPipeline is not"),
        ("sana", "transformer/config.json", {"guidance_embeds": True}, "sets guidance_embeds"),
        ("sana", SCHEDULER_FILE, {"use_karras_sigmas": True}, "scheduler_config.json: .* with flow sigmas"),
        ("flux2-klein", "transformer/config.json", {"guidance_embeds": True}, "sets guidance_embeds"),
    ],
)
def test_load_rejects_related_model(copy_base, name, relative_path, overrides, message):
    with pytest.raises(noiseprobe.InputError, match=message):
        load_local_model(copy_base(name, relative_path, **overrides))


def test_load_rejects_flux2_without_chat_template(copy_base):
    directory = copy_base("flux2", "model_index.json")
    (directory / "tokenizer/chat_template.jinja").unlink()
    with pytest.raises(noiseprobe.InputError, match=r"tokenizer: .*chat_template\.jinja is missing"):
        load_local_model(directory)


def test_schedule_with_terminal_shift_rejects_one_step(get_family_base):
    schedule = read_schedule(resolve_model_ref(get_family_base("qwen-image")))
    with pytest.raises(noiseprobe.InputError, match="shift_terminal cannot run 1 step"):
        schedule.create_sampler(SamplingConfig(1, 1, "own"), (16, 8, 8))


@pytest.mark.gpu
@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_bf16_on_cuda_matches_cpu_and_trains(get_family_base, name, members, tmp_path):
    base = get_family_base(name)
    cpu_model, cuda_model = load_local_model(base), load_local_model(base, device="cuda")
    assert cuda_model.device_config.precision == "bf16"
    noise = torch.randn(2, *cpu_model.get_noise_shape(Size(16, 16)), generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        expected, images = (
            model.generate(noise, PROMPTS, SamplingConfig(4, 3.5, "own")).cpu() for model in (cpu_model, cuda_model)
        )
    assert (images - expected).abs().mean() < (expected - expected.flip(0)).abs().mean() / 5

    # The tokens study differentiates a model that has already run in inference mode.
    inputs = draw_denoiser_inputs(cuda_model, TrainingBatch(0, IMAGES, ["my", "garden"], [0, 1]), seed=0)
    run_forward_pass(cuda_model, inputs, token_gradients=True).losses.sum().backward()
    assert inputs.text_embeddings["tokens"].grad.any()

    for lora_rank in (None, 2):
        settings = TRAINING_SETTINGS | {"device": "cuda", "lora_rank": lora_rank}
        target = noiseprobe.finetune(base=base, data=members, out=tmp_path / f"rank-{lora_rank}", **settings)
        weights = load_local_model(target).list_weights()
        assert all(weight.isfinite().all() for weight in weights)
        assert not all(map(torch.equal, weights, cpu_model.list_weights()))

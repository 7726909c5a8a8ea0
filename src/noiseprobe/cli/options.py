"""The options that several commands share.

An omitted option is None, so that a config file, a registered version's tags or the spec can supply its value.
"""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from noiseprobe.config import defaults, types

MODELS_PANEL = "Models"
DATA_PANEL = "Data"
PREPROCESSING_PANEL = "Captions and preprocessing"
ATTACKS_PANEL = "Attack selection"
SAMPLING_PANEL = "Attack parameters"
POLICY_PANEL = "Verdict (each limit overrides that of the config file or team policy)"
RUNTIME_PANEL = "Runtime"


def create_option(metavar: str, description: str, panel: str | None = None, *, default: object = None) -> Any:
    """Return an option that takes a value. `default` is only shown in the help; the spec applies it."""
    default_text = "" if default is None else rf" \[default: {default}]"  # the backslash escapes rich's markup
    return typer.Option(metavar=metavar, help=description + default_text, rich_help_panel=panel)


def create_flag(name: str, description: str, panel: str | None = None) -> Any:
    """Return a boolean option without a `--no-` form."""
    return typer.Option(name, help=description, rich_help_panel=panel)


def format_choices(literal_type: Any) -> str:
    """Return the values of a `Literal` as "a, b or c". As a metavar, they would leave no width for the help text."""
    *choices, last_choice = get_args(literal_type)
    return f"{', '.join(choices)} or {last_choice}"


def get_settings(context: typer.Context) -> dict[str, Any]:
    """Return a command's parameters as keyword arguments for the Python API."""
    # An omitted repeatable option is an empty tuple.
    return {name: None if value == () else value for name, value in context.params.items() if name != "as_json"}


ResultDirectory = Annotated[
    Path, create_option("DIR", "The output directory for report.html, result.json and the other files.")
]
Config = Annotated[Path | None, create_option("FILE", "A YAML, TOML or JSON file of settings. Options override it.")]
Json = Annotated[bool, create_flag("--json", "Print the result as one JSON document, and all other output to stderr.")]

Target = Annotated[
    list[str] | None,
    create_option(
        "MODEL",
        "The fine-tuned model: a full model, a checkpoint, an adapter or an https:// endpoint. "
        "Repeat it to add adapters.",
        MODELS_PANEL,
    ),
]
Base = Annotated[
    list[str] | None,
    create_option(
        "MODEL",
        "The model that the target was fine-tuned from: a local path, a Hugging Face Hub ID, or an s3://, models:/ or "
        "runs:/ URI.",
        MODELS_PANEL,
        default="as recorded by the target",
    ),
]
BaseConfig = Annotated[
    str | None,
    create_option(
        "MODEL",
        "A diffusers model that supplies the config files for a single-file base.",
        MODELS_PANEL,
        default="from the Hugging Face Hub",
    ),
]
LoraScale = Annotated[
    float | None,
    create_option("F", "The target LoRA's scale: alpha divided by rank.", MODELS_PANEL, default="as recorded, or 1"),
]
PredictionType = Annotated[
    types.PredictionType | None,
    create_option(
        "TYPE",
        f"The target's prediction type: {format_choices(types.PredictionType)}.",
        MODELS_PANEL,
        default="as recorded, or the base's",
    ),
]
ClipSkip = Annotated[
    int | None,
    create_option(
        "N",
        "The CLIP layer that encodes the target's prompts, where 1 is the last layer.",
        MODELS_PANEL,
        default="as recorded, or 1",
    ),
]

Members = Annotated[
    str | None,
    create_option(
        "DATA",
        "Images that the target was trained on: a local path or an s3:// URI.",
        DATA_PANEL,
        default="a registered version's tag",
    ),
]
Holdout = Annotated[
    str | None,
    create_option(
        "DATA",
        "Images from the same source that the target was not trained on.",
        DATA_PANEL,
        default="a registered version's tag, or else replicas",
    ),
]
Candidates = Annotated[
    str | None,
    create_option(
        "DATA", "Images of unknown membership to test. They need --holdout, and make --members optional.", DATA_PANEL
    ),
]
Aux = Annotated[
    str | None,
    create_option(
        "DATA",
        "Auxiliary images that the target was not trained on. They enable the attacks that must be fitted.",
        DATA_PANEL,
    ),
]
GroupBy = Annotated[
    str | None,
    create_option(
        "COLUMN",
        "The metadata column that groups dependent images, such as those of one person, or 'folder' to group by "
        "subdirectory.",
        DATA_PANEL,
    ),
]
PlainFolders = Annotated[
    bool | None, create_flag("--plain-folders", "Read every image file, without dataset layout detection.", DATA_PANEL)
]

Prompt = Annotated[
    str | None, create_option("TEXT", "One training prompt for all images, overriding captions.", PREPROCESSING_PANEL)
]
CaptionColumn = Annotated[
    str | None,
    create_option(
        "COLUMN", "The metadata column with the captions.", PREPROCESSING_PANEL, default="text, caption or prompt"
    ),
]
Resolution = Annotated[
    str | None,
    create_option(
        "N|WxH", "The training resolution, in pixels.", PREPROCESSING_PANEL, default="as recorded, or the model's"
    ),
]
Trainer = Annotated[
    types.Trainer | None,
    create_option(
        "NAME",
        f"The training script whose pixels and captions to reproduce: {format_choices(types.Trainer)}.",
        PREPROCESSING_PANEL,
        default="as recorded, or diffusers-text-to-image",
    ),
]

Preset = Annotated[
    types.Preset | None,
    create_option("NAME", "The set of attacks to run; see Presets below.", ATTACKS_PANEL, default=defaults.PRESET),
]
Attack = Annotated[
    list[str] | None,
    create_option("NAME", "An attack to run instead of the preset; see Attacks below. Repeatable.", ATTACKS_PANEL),
]
ReferenceModels = Annotated[
    int | None,
    create_option(
        "N",
        "The even number of reference models for the second stage. With 0, only the prompt exposure can pass.",
        ATTACKS_PANEL,
        default=defaults.REFERENCE_MODELS,
    ),
]
Replicas = Annotated[
    int | None,
    create_option(
        "N",
        "The number of replicas that take the place of a missing holdout. With 0, only copies are tested.",
        ATTACKS_PANEL,
        default=defaults.REPLICAS,
    ),
]
ExtractionSamples = Annotated[
    int | None,
    create_option(
        "N",
        "The number of samples that each sampler draws in the search for copies. With 0, the model cannot pass.",
        ATTACKS_PANEL,
        default=f"{defaults.MIN_EXTRACTION_SAMPLES}, or one for each image",
    ),
]
Extractor = Annotated[
    str | None,
    create_option(
        "MODEL",
        "The image encoder for feature-based attacks, KID and the subject test.",
        ATTACKS_PANEL,
        default=defaults.EXTRACTOR,
    ),
]
InversionModel = Annotated[
    str | None,
    create_option("MODEL", "A substitute for the base, to simulate an attacker who does not have it.", ATTACKS_PANEL),
]
Captioner = Annotated[
    str | None,
    create_option(
        "MODEL",
        "A captioning model, such as BLIP, to simulate an attacker who does not have the captions.",
        ATTACKS_PANEL,
    ),
]

InversionSteps = Annotated[
    int | None,
    create_option(
        "N",
        "The number of DDIM inversion steps on the base, in probe.",
        SAMPLING_PANEL,
        default=defaults.INVERSION_STEPS,
    ),
]
SamplingSteps = Annotated[
    int | None,
    create_option("N", "The number of sampling steps on the target.", SAMPLING_PANEL, default=defaults.SAMPLING_STEPS),
]
PlusSteps = Annotated[
    int | None,
    create_option(
        "N",
        "A fixed number of sampling steps for probe-plus.",
        SAMPLING_PANEL,
        default="2 to 4, by the noise schedule; --sampling-steps for an endpoint or if the models' schedulers differ",
    ),
]
Guidance = Annotated[
    float | None,
    create_option(
        "F", "The classifier-free guidance scale, where 1 is no guidance.", SAMPLING_PANEL, default=defaults.GUIDANCE
    ),
]
Scheduler = Annotated[
    types.SchedulerName | None,
    create_option(
        "NAME",
        f"The sampling scheduler: {format_choices(types.SchedulerName)}. 'own' is the model's.",
        SAMPLING_PANEL,
        default=defaults.SCHEDULER,
    ),
]

Exposure = Annotated[
    types.Exposure | None,
    create_option(
        "NAME",
        "The attacker's access that the verdict applies to: prompt (callers send text), api (they also choose the "
        "initial noise) or weights (the model is released).",
        POLICY_PANEL,
        default=f"{defaults.EXPOSURE}; api for an endpoint",
    ),
]
MinAuc = Annotated[
    float | None,
    create_option("F", "The lowest AUC that passes, between 0 and 0.5.", POLICY_PANEL, default=defaults.MIN_AUC),
]
MaxAuc = Annotated[
    float | None,
    create_option("F", "The highest AUC that passes, between 0.5 and 1.", POLICY_PANEL, default=defaults.MAX_AUC),
]
MaxTpr = Annotated[
    float | None,
    create_option(
        "F", "The highest true positive rate that passes, as a fraction.", POLICY_PANEL, default=defaults.MAX_TPR
    ),
]
Fpr = Annotated[
    float | None,
    create_option(
        "F", "The false positive rate at which --max-tpr applies, as a fraction.", POLICY_PANEL, default=defaults.FPR
    ),
]
MinLossGain = Annotated[
    float | None,
    create_option(
        "F",
        "The fraction by which the target's denoising loss on the holdout must be below the base's for a pass.",
        POLICY_PANEL,
        default="no minimum",
    ),
]
MinKidGain = Annotated[
    float | None,
    create_option(
        "F",
        "The amount by which the target's KID to the holdout must be below the base's for a pass.",
        POLICY_PANEL,
        default="no minimum",
    ),
]

Seed = Annotated[int | None, create_option("N", "The random seed.", RUNTIME_PANEL, default=defaults.SEED)]
Device = Annotated[
    str | None,
    create_option(
        "NAME",
        "The device: auto, cpu, cuda or cuda:N. 'auto' uses CUDA if it is available.",
        RUNTIME_PANEL,
        default=defaults.DEVICE,
    ),
]
Precision = Annotated[
    types.Precision | None,
    create_option(
        "NAME",
        f"The floating-point precision: {format_choices(types.Precision)}. 'auto' is 16-bit on CUDA and fp32 on a CPU.",
        RUNTIME_PANEL,
        default=defaults.PRECISION,
    ),
]
Store = Annotated[
    str | None,
    create_option(
        "URI",
        "The directory or s3:// URI that caches preprocessed images and model outputs.",
        RUNTIME_PANEL,
        default="$NOISEPROBE_STORE, or in the user's cache directory",
    ),
]

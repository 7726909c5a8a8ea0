"""The `study` command."""

from pathlib import Path
from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import ATTACK_GLOSSARIES, BASIC_EXIT_STATUSES
from noiseprobe.cli.options import create_option, get_settings
from noiseprobe.cli.printing import exit_on_error, print_json_record, reserve_stdout
from noiseprobe.cli.usage import OutputCommand
from noiseprobe.config.types import StudyKind

ROWS_PANEL = "Rows"


class StudyCommand(OutputCommand):
    glossaries = {
        "Study kinds (KIND)": {
            "checkpoints": "Audits each training checkpoint, and finds the last that passes before any fails.",
            "defenses": "Compares each defense's leakage and utility. Trains the models unless --model names them.",
            "sweep": "Audits every combination of the --vary values.",
            "snr": "Computes the terminal signal-to-noise ratio of noise schedules. Needs no images.",
            "noise": "Compares the images generated from random, self-inverted and base-inverted noise.",
            "attention": "Compares the cross-attention maps from those three kinds of noise, for each checkpoint.",
            "weights": "Measures the cosine similarity of each checkpoint's parameters to the base's.",
            "tokens": "Scores each caption's tokens for memorization, under the base and the target.",
        },
        **ATTACK_GLOSSARIES,
    }
    exit_statuses = BASIC_EXIT_STATUSES | {"0": "The study finished, whatever its verdicts."}
    examples = (
        "noiseprobe study checkpoints --target model --members data/members \\\n--holdout data/holdout --out study",
        "noiseprobe study defenses --model none=model --model ss-e=defended \\\n"
        "--members data/members --holdout data/holdout --out study",
        "noiseprobe study sweep --vary guidance=1,3.5 --attack probe \\\n--target models:/faces/3 --out study",
    )


def handle_study(
    context: typer.Context,
    kind: Annotated[StudyKind, typer.Argument(metavar="KIND", help="The study to run; see Study kinds below.")],
    out: Annotated[Path, create_option("DIR", "The output directory for study.html, study.json and each row's audit.")],
    config: options.Config = None,
    as_json: options.Json = False,
    model: Annotated[
        list[str] | None,
        create_option("[NAME=]MODEL", "A checkpoint or a defended model, in row order. Repeatable.", ROWS_PANEL),
    ] = None,
    vary: Annotated[
        list[str] | None, create_option("NAME=A,B", "A setting to sweep, and its values. Repeatable.", ROWS_PANEL)
    ] = None,
    target: options.Target = None,
    base: options.Base = None,
    members: options.Members = None,
    holdout: options.Holdout = None,
    aux: options.Aux = None,
    group_by: options.GroupBy = None,
    prompt: options.Prompt = None,
    resolution: options.Resolution = None,
    exposure: options.Exposure = None,
    min_auc: options.MinAuc = None,
    max_auc: options.MaxAuc = None,
    max_tpr: options.MaxTpr = None,
    fpr: options.Fpr = None,
    min_loss_gain: options.MinLossGain = None,
    min_kid_gain: options.MinKidGain = None,
    preset: options.Preset = None,
    attack: options.Attack = None,
    extractor: options.Extractor = None,
    seed: options.Seed = None,
    device: options.Device = None,
    store: options.Store = None,
) -> None:
    """Compare checkpoints, defenses or settings, or analyze a model.

    A study writes a table and a plot, with one row for each audit or measurement. Its config file may set any audit
    setting.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            study = noiseprobe.study(**get_settings(context))
        if as_json:
            print_json_record(study)
        else:
            from noiseprobe.report.study import render_study_markdown

            typer.echo(f"\n{render_study_markdown(study)}\nPage: {out.expanduser().resolve() / 'study.html'}")

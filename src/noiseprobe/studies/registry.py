"""The registry of studies, and the entry point that runs one and writes its outputs."""

from collections.abc import Callable

from noiseprobe.config.spec import RunIdentity, StudySpec
from noiseprobe.config.types import StudyKind
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.report.output_directory import write_output
from noiseprobe.report.study import render_study_markdown, render_study_page, render_study_plot
from noiseprobe.schemas.file_names import STUDY_PAGE_FILE, STUDY_PLOT_FILE, STUDY_RECORD_FILE, SUMMARY_FILE
from noiseprobe.schemas.study_result import Study
from noiseprobe.studies import attention, checkpoints, defenses, noise, snr, sweep, tokens, weights
from noiseprobe.studies.context import StudyContext
from noiseprobe.studies.recommendation import recommend_defense
from noiseprobe.tracking.runs import open_run
from noiseprobe.versions import get_library_versions

STUDIES: dict[StudyKind, Callable[[StudyContext], Study]] = {
    "checkpoints": checkpoints.compare_checkpoints,
    "defenses": defenses.compare_defenses,
    "sweep": sweep.sweep_settings,
    "snr": snr.compare_terminal_snr,
    "noise": noise.compare_initial_noise,
    "attention": attention.compare_attention_maps,
    "weights": weights.compare_weights,
    "tokens": tokens.score_tokens,
}


def run_study(spec: StudySpec) -> Study:
    """Run the study `spec.kind`, and write its record, page, plot and summary to `spec.out` and to MLflow.

    Args:
        spec: The study's settings, including those of its audits.

    Returns:
        The record that is written to study.json.

    Raises:
        InputError: If the settings, models or datasets are invalid for this kind of study.
    """
    with open_model_cache() as model_cache, open_run("study", RunIdentity(title=f"study {spec.kind}")) as run:
        study = STUDIES[spec.kind](StudyContext(spec, model_cache, run))
        provenance = {
            "created": run.start_time,
            "mlflow": run.identifiers,
            "versions": get_library_versions("noiseprobe"),
        }
        recommendation = recommend_defense(study.rows) if spec.kind == "defenses" else study.recommendation
        study = study.model_copy(update={"provenance": provenance, "recommendation": recommendation})
        plot = render_study_plot(study)
        files = {
            STUDY_RECORD_FILE: study.model_dump_json(indent=2) + "\n",
            STUDY_PAGE_FILE: render_study_page(study, plot),
            STUDY_PLOT_FILE: plot,
            SUMMARY_FILE: render_study_markdown(study),
        }
        for name, text in files.items():
            write_output(spec.out / name, text.encode())
        run.log_texts(files)
    return study

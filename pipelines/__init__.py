"""The Kubeflow pipelines. Each is built for a `Platform`, because a GPU count cannot be a pipeline parameter."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kfp import compiler
from noiseprobe.components import Platform
from noiseprobe.pipelines import audit, audit_new_models, audit_recipe, compare_defenses, finetune_and_audit, harden

PIPELINE_BUILDERS: dict[str, Callable[[Platform], Any]] = {
    "audit": audit.build_pipeline,
    "finetune-and-audit": finetune_and_audit.build_pipeline,
    "compare-defenses": compare_defenses.build_pipeline,
    "audit-new-models": audit_new_models.build_pipeline,
    "audit-recipe": audit_recipe.build_pipeline,
    "harden": harden.build_pipeline,
}


def compile_pipelines(platform: Platform, output_directory: Path) -> dict[str, Path]:
    """Compile each pipeline for `platform` to a YAML file in `output_directory`, and return the paths by name."""
    output_directory.mkdir(parents=True, exist_ok=True)
    paths = {name: output_directory / f"{name}.yaml" for name in PIPELINE_BUILDERS}
    for name, path in paths.items():
        compiler.Compiler().compile(PIPELINE_BUILDERS[name](platform), str(path))
    return paths

"""The entry points of pipeline pods. A job is an audit in progress: pods exchange its reference into the store.

Compiled pipelines contain the names in `MODULE_BY_ENTRY_POINT`, so those are a stable interface, unlike the modules
that define them. Each module is imported on first use, so that a pod loads only the libraries of its own step.

Importing this package under Kubeflow's executor configures the process as a pod, so no component can omit that.
"""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from noiseprobe.utils.process import configure_process

MODULE_BY_ENTRY_POINT = {
    "add_job_target": "preparation",
    "check_training_inputs": "training",
    "conclude_search_job": "hardening",
    "enforce_verdict": "gating",
    "escalate_job": "second_stage",
    "evaluate_job": "workers",
    "finetune_model": "training",
    "finish_comparison_run": "comparison",
    "list_candidate_ids": "hardening",
    "list_worker_ids": "job",
    "pool_registered_models": "pooling",
    "prepare_job": "preparation",
    "prepare_new_models": "scheduled",
    "prepare_search_job": "hardening",
    "publish_job_artifacts": "publishing",
    "reevaluate_job": "second_stage",
    "run_candidate_trial": "hardening",
    "run_extraction_worker": "workers",
    "run_generation_worker": "workers",
    "run_inversion_worker": "workers",
    "run_reference_query_worker": "second_stage",
    "run_reference_training_worker": "second_stage",
    "score_job": "workers",
    "split_data": "splitting",
    "start_comparison_run": "comparison",
}

if TYPE_CHECKING:
    from noiseprobe.jobs.comparison import finish_comparison_run as finish_comparison_run
    from noiseprobe.jobs.comparison import start_comparison_run as start_comparison_run
    from noiseprobe.jobs.gating import enforce_verdict as enforce_verdict
    from noiseprobe.jobs.hardening import conclude_search_job as conclude_search_job
    from noiseprobe.jobs.hardening import list_candidate_ids as list_candidate_ids
    from noiseprobe.jobs.hardening import prepare_search_job as prepare_search_job
    from noiseprobe.jobs.hardening import run_candidate_trial as run_candidate_trial
    from noiseprobe.jobs.job import list_worker_ids as list_worker_ids
    from noiseprobe.jobs.pooling import pool_registered_models as pool_registered_models
    from noiseprobe.jobs.preparation import add_job_target as add_job_target
    from noiseprobe.jobs.preparation import prepare_job as prepare_job
    from noiseprobe.jobs.publishing import publish_job_artifacts as publish_job_artifacts
    from noiseprobe.jobs.scheduled import prepare_new_models as prepare_new_models
    from noiseprobe.jobs.second_stage import escalate_job as escalate_job
    from noiseprobe.jobs.second_stage import reevaluate_job as reevaluate_job
    from noiseprobe.jobs.second_stage import run_reference_query_worker as run_reference_query_worker
    from noiseprobe.jobs.second_stage import run_reference_training_worker as run_reference_training_worker
    from noiseprobe.jobs.splitting import split_data as split_data
    from noiseprobe.jobs.training import check_training_inputs as check_training_inputs
    from noiseprobe.jobs.training import finetune_model as finetune_model
    from noiseprobe.jobs.workers import evaluate_job as evaluate_job
    from noiseprobe.jobs.workers import run_extraction_worker as run_extraction_worker
    from noiseprobe.jobs.workers import run_generation_worker as run_generation_worker
    from noiseprobe.jobs.workers import run_inversion_worker as run_inversion_worker
    from noiseprobe.jobs.workers import score_job as score_job
else:  # mypy would accept every name if it saw `__getattr__`

    def __getattr__(name: str) -> object:
        if name not in MODULE_BY_ENTRY_POINT:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{MODULE_BY_ENTRY_POINT[name]}"), name)


def _configure_pod() -> None:
    # Workers may share cores, as under kfp.local. OpenMP's default busy-waiting then makes them many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    configure_process()
    from noiseprobe.jobs.pod_log import protect_pod_log

    protect_pod_log()


_main_spec = getattr(sys.modules["__main__"], "__spec__", None)
if _main_spec and _main_spec.name == "kfp.dsl.executor_main":
    _configure_pod()

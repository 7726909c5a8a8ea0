"""Kubeflow components, one for each step. Each body is a single call of an entry point of `noiseprobe.jobs`.

Apply the cluster settings to each task with `Platform.on_cpu` or `Platform.on_gpu`.
"""

from noiseprobe.components.add_target import add_target
from noiseprobe.components.check_training import check_training
from noiseprobe.components.conclude_search import conclude_search
from noiseprobe.components.escalate import escalate
from noiseprobe.components.evaluate import evaluate
from noiseprobe.components.extract import extract
from noiseprobe.components.find_new_models import find_new_models
from noiseprobe.components.finetune import finetune
from noiseprobe.components.finish_comparison import finish_comparison
from noiseprobe.components.gate import gate
from noiseprobe.components.generate import generate
from noiseprobe.components.invert import invert
from noiseprobe.components.list_candidates import list_candidates
from noiseprobe.components.list_workers import list_workers
from noiseprobe.components.platform import Platform
from noiseprobe.components.pool import pool
from noiseprobe.components.prepare import prepare
from noiseprobe.components.prepare_search import prepare_search
from noiseprobe.components.publish import publish
from noiseprobe.components.query_references import query_references
from noiseprobe.components.reevaluate import reevaluate
from noiseprobe.components.score import score
from noiseprobe.components.split import split
from noiseprobe.components.start_comparison import start_comparison
from noiseprobe.components.train_candidate import train_candidate
from noiseprobe.components.train_references import train_references

__all__ = [
    "Platform",
    "add_target",
    "check_training",
    "conclude_search",
    "escalate",
    "evaluate",
    "extract",
    "find_new_models",
    "finetune",
    "finish_comparison",
    "gate",
    "generate",
    "invert",
    "list_candidates",
    "list_workers",
    "pool",
    "prepare",
    "prepare_search",
    "publish",
    "query_references",
    "reevaluate",
    "score",
    "split",
    "start_comparison",
    "train_candidate",
    "train_references",
]

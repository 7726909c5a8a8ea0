"""Compiling pipelines in tests, and reading the compiled files."""

from pathlib import Path
from types import SimpleNamespace

import yaml

COMPILED_DIRECTORY = Path(__file__).parents[2] / "pipelines" / "compiled"


def disable_kfp_stack_inspection(monkeypatch):
    """Make compiling several times faster.

    kfp calls `inspect.stack()` for each task setting, only to name the caller in a possible error message. Under
    pytest, each of those calls scans all imported modules.
    """
    caller_frame = (None, None, None, "this method")
    monkeypatch.setattr("kfp.dsl.pipeline_task.inspect", SimpleNamespace(stack=lambda: [None, caller_frame]))


def parse_pipeline(content):
    """Return the pipeline spec and the platform spec, which are the two YAML documents of a compiled pipeline."""
    pipeline_spec, platform_spec = yaml.load_all(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return pipeline_spec, platform_spec


def iter_executors(path):
    """Yield the function name, container spec, Kubernetes config and task spec of each container task in `path`."""
    pipeline_spec, platform_spec = parse_pipeline(path.read_text())
    components = pipeline_spec["components"]
    dags = [component["dag"] for component in (pipeline_spec["root"], *components.values()) if "dag" in component]
    for task in (task for dag in dags for task in dag["tasks"].values()):
        if label := components[task["componentRef"]["name"]].get("executorLabel"):
            container = pipeline_spec["deploymentSpec"]["executors"][label]["container"]
            kubernetes_config = platform_spec["platforms"]["kubernetes"]["deploymentSpec"]["executors"][label]
            yield container["args"][-1], container, kubernetes_config, task

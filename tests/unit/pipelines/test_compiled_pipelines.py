"""The graphs, programs and cluster settings in compiled pipelines."""

import ast
from typing import get_args

import pytest
from noiseprobe.components import Platform
from noiseprobe.pipelines import PIPELINE_BUILDERS, compile_pipelines

from noiseprobe import jobs
from noiseprobe.cli.pipeline import PipelineName
from tests.support.compiled_pipelines import (
    COMPILED_DIRECTORY,
    disable_kfp_stack_inspection,
    iter_executors,
    parse_pipeline,
)

GPU_STEPS = {"finetune", "invert", "generate", "extract", "train_references", "query_references"}
GPU_STEPS |= {"train_candidate", "conclude_search"}
GPU_ONLY_FIELDS = {"resources", "nodeSelector", "tolerations", "emptyDirMounts", "retryPolicy"}


def load_root_component(pipeline_name):
    pipeline_spec, _ = parse_pipeline((COMPILED_DIRECTORY / f"{pipeline_name}.yaml").read_text())
    return pipeline_spec["root"]


def test_platform_applies_gpu_pool_only_to_gpu_steps(tmp_path, monkeypatch):
    disable_kfp_stack_inspection(monkeypatch)
    pool = {"finetune_count": 4, "node_selector": {"pool": "a100"}, "tolerations": [{"key": "gpu", "value": "yes"}]}
    platform = Platform.build(
        image="team/noiseprobe:7", gpu=pool, parallelism=3, retries=5, secrets={"keys": ["HF_TOKEN"]}
    )
    step_names = set()
    for pipeline_name, path in compile_pipelines(platform, tmp_path).items():
        for step_name, container, kubernetes_config, task in iter_executors(path):
            step_names.add(step_name)
            assert container["image"] == "team/noiseprobe:7"
            assert "env" not in container
            assert "pip install" not in " ".join(container["command"])
            (secret,) = kubernetes_config["secretAsEnv"]
            assert secret["secretName"] == "keys"
            assert secret["keyToEnv"] == [{"envVar": "HF_TOKEN", "secretKey": "HF_TOKEN"}]
            assert not task["cachingOptions"].get("enableCache")
            if step_name not in GPU_STEPS:
                assert not GPU_ONLY_FIELDS & {*container, *kubernetes_config, *task}
                continue
            gpu_count = 4 if step_name == "finetune" else 1
            assert container["resources"]["accelerator"]["resourceType"] == "nvidia.com/gpu"
            assert container["resources"]["accelerator"]["resourceCount"] == str(gpu_count)
            if step_name == "finetune":
                assert task["inputs"]["parameters"]["processes"]["runtimeValue"]["constant"] == gpu_count
            assert kubernetes_config["nodeSelector"]["labels"] == {"pool": "a100"}
            assert kubernetes_config["tolerations"] == [{"key": "gpu", "operator": "Equal", "value": "yes"}]
            (mount,) = kubernetes_config["emptyDirMounts"]
            assert (mount["mountPath"], mount["medium"]) == ("/dev/shm", "Memory")
            assert task["retryPolicy"]["maxRetryCount"] == 5
        assert path.read_text().count("parallelismLimit: 3") == {"compare-defenses": 17, "harden": 1}.get(
            pipeline_name, 5
        )
    assert step_names > GPU_STEPS


def test_cli_accepts_every_pipeline_name():
    assert set(get_args(PipelineName)) == set(PIPELINE_BUILDERS)


@pytest.mark.parametrize("pipeline_name", PIPELINE_BUILDERS)
def test_pipeline_has_few_parameters_with_descriptions_and_truthy_defaults(pipeline_name):
    parameters = load_root_component(pipeline_name)["inputDefinitions"]["parameters"].values()
    assert len(parameters) <= 7
    assert all(parameter["description"] and parameter.get("defaultValue", "required") for parameter in parameters)


def test_finetune_runs_concurrently_with_inversion():
    tasks = load_root_component("finetune-and-audit")["dag"]["tasks"]

    def find_ancestors(task_name):
        parents = tasks[task_name].get("dependentTasks", [])
        return set(parents).union(*map(find_ancestors, parents))

    assert "finetune" not in find_ancestors("invert-shards")
    assert "invert-shards" not in find_ancestors("finetune")
    assert {"finetune", "invert-shards"} <= find_ancestors("generate-shards")


def test_compiled_programs_only_call_one_entry_point():
    programs = {
        container["command"][-1]
        for path in COMPILED_DIRECTORY.glob("*.yaml")
        for _, container, _, _ in iter_executors(path)
    }
    entry_points = set()
    for program in programs:
        first_import, *kfp_imports, function = ast.parse(program).body
        assert ast.unparse(first_import) == "import noiseprobe.jobs"  # which protects the pod's log
        assert not any("noiseprobe" in ast.unparse(statement) for statement in kfp_imports)
        _docstring, import_statement, call_statement = function.body
        entry_point = call_statement.value.func.id
        assert ast.unparse(import_statement) == f"from noiseprobe.jobs import {entry_point}"
        assert callable(getattr(jobs, entry_point))
        entry_points.add(entry_point)
    assert entry_points == jobs.MODULE_BY_ENTRY_POINT.keys()

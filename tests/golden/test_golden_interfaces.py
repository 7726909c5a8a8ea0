"""The names that users type: flags, config keys, parameters, Helm values and Python names; and the exit statuses."""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import typer
import yaml
from noiseprobe.pipelines.stages import RUN_ID, Stages
from typer.testing import CliRunner

import noiseprobe
from noiseprobe import components

from .adapter import CLI_APP, CONFIG_SCHEMAS
from .comparison import assert_contains, load_expected

INTERFACES = load_expected("interfaces")
REPOSITORY = Path(__file__).parents[2]


def describe_command(command):
    if hasattr(command, "commands"):
        return {name: describe_command(subcommand) for name, subcommand in command.commands.items()}
    flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")]
    return {"flags": flags, "argument_count": sum(not p.opts[0].startswith("-") for p in command.params)}


def list_choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in list_choices(argument)]


def describe_config_keys():
    """Each key, with its choices if it has a fixed set of them."""
    schemas = CONFIG_SCHEMAS | {"platform": components.Platform, "platform.gpu": type(components.Platform().gpu)}
    return {
        name: {key: list_choices(field.annotation) for key, field in schema.model_fields.items()}
        for name, schema in schemas.items()
    }


def describe_pipelines():
    pipelines = {}
    for path in sorted((REPOSITORY / "pipelines/compiled").glob("*.yaml")):
        document = next(yaml.load_all(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        parameters = document["root"]["inputDefinitions"]["parameters"]
        pipelines[document["pipelineInfo"]["name"]] = {
            name: f"{parameter['parameterType']}, {'optional' if parameter.get('isOptional') else 'required'}"
            for name, parameter in parameters.items()
        }
    return pipelines


def describe_components():
    specs = {name: getattr(getattr(components, name), "component_spec", None) for name in components.__all__}
    return {
        name: {
            "inputs": {key: f"{v.type}, {'optional' if v.optional else 'required'}" for key, v in spec.inputs.items()},
            "outputs": {key: value.type for key, value in (spec.outputs or {}).items()},
        }
        for name, spec in specs.items()
        if spec
    }


def list_value_paths(values, prefix=""):
    for key, value in values.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from list_value_paths(value, f"{prefix}{key}.")


def describe_helm_values():
    return list(list_value_paths(yaml.safe_load((REPOSITORY / "charts/noiseprobe/values.yaml").read_text())))


def describe_python_names():
    functions = {name: getattr(noiseprobe, name) for name in noiseprobe.__all__}
    functions |= {f"Platform.{name}": getattr(components.Platform, name) for name in ("on_cpu", "on_gpu")}
    functions |= {f"Stages.{name}": getattr(Stages, name) for name in ("__init__", "invert", "conclude")}
    return {
        "__all__": list(noiseprobe.__all__),
        "RUN_ID": RUN_ID,
        "parameters": {
            name: {
                parameter.name: index
                for index, parameter in enumerate(inspect.signature(function).parameters.values())
                if parameter.kind != parameter.VAR_KEYWORD
            }
            for name, function in functions.items()
            if inspect.isfunction(function)
        },
    }


DESCRIBERS = {
    "cli": lambda: describe_command(typer.main.get_command(CLI_APP)),
    "config keys": describe_config_keys,
    "pipelines": describe_pipelines,
    "components": describe_components,
    "helm values": describe_helm_values,
    "python": describe_python_names,
}


@pytest.mark.parametrize("name", DESCRIBERS)
def test_released_interface_names_exist(name):
    assert_contains(DESCRIBERS[name](), INTERFACES[name])


@pytest.mark.parametrize(
    ("row_count", "member_offset", "variables", "expected_status"),
    [
        pytest.param(4000, 0, {}, 0, id="pass"),
        pytest.param(4000, 0, {"MLFLOW_TRACKING_URI": "unsupported:"}, 1, id="error"),
        pytest.param(0, 0, {}, 2, id="unusable input"),
        pytest.param(4000, 4000, {}, 3, id="fail"),
        pytest.param(20, 0, {}, 4, id="inconclusive"),
    ],
)
def test_exit_status_matches_release(scenarios, tmp_path, row_count, member_offset, variables, expected_status):
    rows = (f"{index + member_offset * (index % 2)},{index % 2}\n" for index in range(row_count))
    (tmp_path / "scores.csv").write_text("score,member\n" + "".join(rows))
    arguments = ["evaluate", str(tmp_path / "scores.csv"), "--out", str(tmp_path / "out")]
    with scenarios.activate_environment():
        result = CliRunner().invoke(CLI_APP, arguments, env=variables, catch_exceptions=False)
    assert result.exit_code == expected_status, result.output

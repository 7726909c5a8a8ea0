"""The help pages, usage errors, and the parity of the options with the specs."""

import re
import shlex
from importlib.metadata import version
from typing import get_args

import pytest
import typer
from typer.testing import CliRunner

from noiseprobe.cli import app, pipeline
from noiseprobe.cli.options import get_settings
from noiseprobe.config import spec
from noiseprobe.config.attacks import ATTACKS
from noiseprobe.config.parsing import normalize_setting_names
from noiseprobe.config.settings import Policy

SPEC_TYPES = {
    "split": spec.SplitSpec,
    "finetune": spec.FinetuneSpec,
    "inspect": spec.InspectionSpec,
    "audit": spec.AuditSpec,
    "evaluate": spec.EvaluateSpec,
    "study": spec.StudySpec,
    "purge": spec.PurgeSpec,
}


def list_commands(command, path=""):
    yield path, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_commands(subcommand, f"{path} {name}".strip())


COMMANDS = dict(list_commands(typer.main.get_command(app)))


def render_help(path, flag="-h"):
    output = CliRunner().invoke(app, [*path.split(), flag], prog_name="noiseprobe", env={"COLUMNS": "80"})
    assert (output.exit_code, output.stderr) == (0, "")
    return re.sub(r"\x1b\[[\d;]*m", "", output.stdout)  # typer forces colors under GitHub Actions


def remove_layout(text):
    return re.sub(r"[\s│]", "", text)


def get_parameters(path):
    """Return the command's parameters that are settings, by their field names."""
    parameters = {parameter.name: parameter for parameter in COMMANDS[path].params}
    return normalize_setting_names({name: parameters[name] for name in parameters.keys() - {"config", "as_json"}})


def test_version_flag_prints_installed_version(cli):
    output = cli("--version")
    assert (output.exit_code, output.stdout) == (0, f"noiseprobe {version('noiseprobe')}\n")


@pytest.mark.parametrize("path", COMMANDS)
def test_help_shows_all_text_within_80_columns(path):
    page = render_help(path)
    assert page == render_help(path, "--help")
    assert max(map(len, page.splitlines())) <= 80
    assert "Exit statuses" in page
    assert not re.search(r"<\w+[|>]", page)
    for parameter in COMMANDS[path].params:
        assert re.fullmatch(r"[A-Z].{10,}\.( \\\[default: .+\])?", parameter.help)
        for text in (parameter.help.replace("\\[", "["), parameter.metavar or ""):
            assert remove_layout(text) in remove_layout(page)


@pytest.mark.parametrize("path", COMMANDS)
def test_printed_examples_parse(path):
    examples = render_help(path).partition("\nExamples:\n")[2].replace("\\\n", "").strip().splitlines()
    assert examples
    for example in examples:
        program, *arguments = shlex.split(example)
        assert f"{program} {' '.join(arguments)}".startswith(f"noiseprobe {path}")
        word_count = 2 if arguments[0] == "pipeline" else 1
        example_path = " ".join(arguments[:word_count])
        context = COMMANDS[example_path].make_context(example_path, arguments[word_count:])
        if example_path in SPEC_TYPES:
            has_tags = "models:/" in example and example_path == "audit"
            SPEC_TYPES[example_path].build(None, {"holdout": "tagged"} if has_tags else {}, **get_settings(context))


@pytest.mark.parametrize(
    ("path", "title", "terms"),
    [
        ("audit", "Attacks (--attack)", tuple(ATTACKS)),
        ("audit", "Presets (--preset)", get_args(spec.Preset)),
        ("finetune", "Defenses (--defense)", get_args(spec.DefenseName)),
        ("study", "Study kinds (KIND)", get_args(spec.StudyKind)),
        ("pipeline submit", "Pipelines (PIPELINE)", get_args(pipeline.PipelineName)),
    ],
)
def test_help_explains_every_choice(path, title, terms):
    glossary, page = COMMANDS[path].glossaries[title], remove_layout(render_help(path))
    assert tuple(glossary) == terms
    assert all(remove_layout(term + description) in page for term, description in glossary.items())


@pytest.mark.parametrize("path", SPEC_TYPES)
def test_options_match_spec_fields_and_defaults(path):
    fields = (spec.AuditSpec.model_fields if path == "study" else {}) | SPEC_TYPES[path].model_fields
    if "policy" in fields:
        fields |= Policy.model_fields
        assert get_parameters(path).keys() >= Policy.model_fields.keys()
    for name, parameter in get_parameters(path).items():
        assert parameter.default is None or name == "yes", f"{name} would override the config file"
        if not fields[name].is_required() and isinstance(default := fields[name].default, str | int | float):
            assert default is False or re.search(rf"\[default: {re.escape(str(default))}[];]", parameter.help), name


def test_inspect_and_study_share_audit_options():
    audit_parameters = get_parameters("audit")
    options_without_effect = {"out", "distance", "seed", "device", "precision", "batch_size", "compile"}
    assert audit_parameters.keys() - get_parameters("inspect").keys() == options_without_effect
    for path in ("inspect", "study"):
        for name, parameter in get_parameters(path).items():
            assert name in ("out", "kind", "models", "vary") or parameter.help == audit_parameters[name].help


@pytest.mark.parametrize("flags", [[], ["--config"]], ids=["usage error", "input error"])
def test_error_quotes_argument_literally_on_one_line(cli, tmp_path, flags):
    argument = f"[bold]:smile:/{'long directory name/' * 8}[/red].yaml"
    output = cli("audit", *flags, argument, out=tmp_path)
    assert (output.exit_code, output.stdout) == (2, "")
    assert argument in output.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_status", "keeps_outputs"),
    [
        (["-h"], 0, True),
        (["--unknown", "-h"], 2, True),
        (["-holdout", "data"], 2, False),
        (["--fpr", "1%"], 2, False),
        (["--prompt", "-h", "--unknown"], 2, False),
    ],
)
def test_usage_error_clears_outputs_unless_help_is_requested(cli, tmp_path, arguments, exit_status, keeps_outputs):
    (tmp_path / "result.json").write_text("{}")
    assert cli("audit", *arguments, out=tmp_path).exit_code == exit_status
    assert (tmp_path / "result.json").exists() == keeps_outputs

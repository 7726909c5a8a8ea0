"""The runs that the golden tests examine. They use public interfaces, and each executes once, on first use."""

import json
import os
from contextlib import chdir, contextmanager
from functools import cached_property
from unittest.mock import patch

from mlflow import MlflowClient

import noiseprobe
from noiseprobe import components

from .adapter import stub_library_versions
from .endpoint_stub import serve_endpoint
from .inputs import RESOLUTION, write_inputs

PREPROCESSING = {"resolution": RESOLUTION, "trainer": "diffusers-text-to-image"}
INPUTS = {name: name for name in ("base", "target", "members", "holdout")}
AUDIT_SETTINGS = INPUTS | PREPROCESSING | {"inversion_steps": 3, "sampling_steps": 2, "device": "cpu"}
RECIPES = {
    "full": {},
    "lora": {"lora_rank": 2, "defense": "augment", "batch_size": 2, "seed": 1},
    "ss-e": {"defense": "ss-e", "ss_threshold": 100.0},
    "ss-e token": {"defense": "ss-e+augment", "ss_threshold": 100.0, "ss_criterion": "token"},
}


class Scenarios:
    def __init__(self, directory):
        self.directory = directory
        self.store = directory / "store"
        self.tracking_uri = f"sqlite:///{directory}/mlflow.db"
        write_inputs(directory)

    @contextmanager
    def activate_environment(self):
        """Input paths are relative to `directory`, because some fingerprints hash them."""
        variables = {"MLFLOW_TRACKING_URI": self.tracking_uri, "NOISEPROBE_STORE": str(self.store)}
        with chdir(self.directory), patch.dict(os.environ, variables), stub_library_versions():
            yield

    def run_audit(self, name, **settings):
        """Returns the output directory."""
        with self.activate_environment():
            noiseprobe.audit(**AUDIT_SETTINGS | settings, out=f"out/{name}")
        return self.directory / "out" / name

    def run_study(self, kind):
        with self.activate_environment():
            noiseprobe.study(kind, **AUDIT_SETTINGS, out=f"out/{kind}")
        return self.directory / "out" / kind

    @cached_property
    def mlflow_client(self):
        return MlflowClient(self.tracking_uri, self.tracking_uri)

    @cached_property
    def thorough_audit(self):
        """All attacks. At this learning rate, the shadow model equals the base on every CPU."""
        shadow = {"steps": 1, "learning_rate": 1e-12}
        return self.run_audit("thorough", preset="thorough", aux="aux", extractor="extractor", shadow=shadow)

    @cached_property
    def lora_audit(self):
        settings = {"target": "lora", "lora_scale": 2.0, "candidates": "candidates", "group_by": "person"}
        return self.run_audit("lora", **settings, attack="loss-ratio", seed=1)

    @cached_property
    def endpoint_audit(self):
        with serve_endpoint() as url:
            return self.run_audit("endpoint", target=url, attack="naive")

    @cached_property
    def inversion_model_audit(self):
        return self.run_audit("inversion-model", inversion_model="pixel", attack="probe")

    @cached_property
    def captioner_audit(self):
        sets = {"members": "uncaptioned-members", "holdout": "uncaptioned-holdout"}
        return self.run_audit("captioner", **sets, captioner="captioner", attack="pia")

    @cached_property
    def tokens_study(self):
        return self.run_study("tokens")

    @cached_property
    def attention_study(self):
        return self.run_study("attention")

    @cached_property
    def inspection(self):
        with self.activate_environment():
            return noiseprobe.inspect(**AUDIT_SETTINGS, candidates="candidates").model_dump(mode="json")

    @cached_property
    def training_records(self):
        """The content of `noiseprobe.json`, by recipe."""
        with self.activate_environment():
            settings = PREPROCESSING | {"base": "base", "data": "members", "steps": 1, "device": "cpu"}
            models = {name: noiseprobe.finetune(**settings | RECIPES[name], out=f"models/{name}") for name in RECIPES}
            return {name: json.loads((model / "noiseprobe.json").read_text()) for name, model in models.items()}

    @cached_property
    def audited_version(self):
        """A registered model version, after a default audit."""
        tags = {f"noiseprobe.{name}": name for name in ("base", "members", "holdout")}
        tags["noiseprobe.settings"] = json.dumps(PREPROCESSING)
        self.mlflow_client.create_registered_model("golden")
        self.mlflow_client.create_model_version("golden", (self.directory / "target").as_uri(), tags=tags)
        with self.activate_environment():
            noiseprobe.audit(target="models:/golden/1", out="out/registered", device="cpu")
        return self.mlflow_client.get_model_version("golden", "1")

    @cached_property
    def pipeline_run(self):
        """The MLflow run that the `prepare` component starts."""
        with self.activate_environment():
            components.prepare.python_func(pipeline_run="run-1", settings=json.dumps(PREPROCESSING), **INPUTS)
        return self.find_run("tags.`noiseprobe.pipeline_run` = 'run-1'")

    def find_run(self, filter_string):
        experiment = self.mlflow_client.get_experiment_by_name("noiseprobe")
        (run,) = self.mlflow_client.search_runs([experiment.experiment_id], filter_string)
        return run

    def read_store_entry(self, key):
        """Returns the reference and the bytes of the artifact under a cache key."""
        reference = (self.store / "v1/keys" / key).read_bytes().hex()
        return reference, (self.store / "v1/blobs" / reference).read_bytes()

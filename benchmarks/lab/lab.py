"""The datasets, base model and targets of one lab config, created on demand and cached in a work directory."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

import noiseprobe
from noiseprobe.data.pixels import open_image
from tests.support.loaders import load_dataset


@dataclass
class Lab:
    """One run of the lab.

    Attributes:
        config_name: The stem of a file in configs/, or the path of another YAML file.
        data_directory: The dataset that is divided into the config's splits.
        work_directory: The directory that caches datasets, models and results.
        split: The split to train and audit on: "development" or "reporting".
    """

    config_name: str
    data_directory: Path
    work_directory: Path
    split: str

    @cached_property
    def config(self):
        name = self.config_name
        path = Path(name) if name.endswith(".yaml") else Path(__file__).parent / f"configs/{name}.yaml"
        return yaml.safe_load(path.read_text(encoding="utf-8"))

    @cached_property
    def split_directories(self):
        """The directory of each split in the config's `images`. Near-duplicates are always in the same split."""
        directories, remainder = {}, self.data_directory
        for seed, (split, count) in enumerate(self.config["images"].items()):
            directory = self.work_directory / "data" / f"taking-{split}"
            if not directory.exists():
                remaining_count = noiseprobe.inspect(holdout=remainder).holdout.count
                if remaining_count > count:
                    noiseprobe.split(remainder, out=directory, holdout_fraction=1 - count / remaining_count, seed=seed)
            if directory.exists():
                directories[split], remainder = directory / "members", directory / "holdout"
            else:
                directories[split], remainder = remainder, None
        return directories

    @cached_property
    def base(self):
        """The config's base model, or else one that is pretrained on the split `pretraining`."""
        if "base" in self.config:
            return self.config["base"]
        from benchmarks.lab.pretrain import PretrainingConfig, pretrain_base

        config = PretrainingConfig(**self.config.get("pretraining", {}))
        pretrain_base(self.split_directories["pretraining"], self.work_directory / "base", config)
        return self.work_directory / "base"

    @property
    def other_split(self):
        splits = (split for split in ("development", "reporting") if split in self.split_directories)
        return next((split for split in splits if split != self.split), None)

    @property
    def audit_settings(self):
        """The settings that all audits share."""
        store = self.work_directory / "store"
        return {"base": self.base, "store": store, **self.get_or_create_datasets(), **self.config["audit"]}

    @property
    def all_attack_settings(self):
        """The settings that select every attack. No target was trained on `aux`, the other split's holdout."""
        aux = self.other_split and self.get_or_create_datasets(self.other_split)["holdout"]
        return {"preset": "thorough", "aux": aux}

    def get_or_create_datasets(self, split=None):
        """Return the members and holdout directories of `split`, which defaults to this lab's."""
        split = split or self.split
        directory = self.work_directory / "data" / split
        if not directory.exists():
            fraction = self.config.get("holdout_fraction", {}).get(split)
            noiseprobe.split(self.split_directories[split], out=directory, holdout_fraction=fraction, seed=2)
        return {"members": directory / "members", "holdout": directory / "holdout"}

    def get_or_train_target(self, name, split=None):
        """Return the directory of the config's target `name`, fine-tuned on the members of `split`."""
        directory = self.work_directory / (split or self.split) / "models" / name
        settings, members = self.config["targets"][name], self.get_or_create_datasets(split)["members"]
        if "external" not in settings:
            return noiseprobe.finetune(
                base=self.base, data=members, out=directory, **self.config["training"] | settings
            )
        if not directory.exists():
            _train_externally(self.base, members, directory, settings["external"])
        return directory

    def get_target_settings(self, name):
        """Return the audit settings for the config's target `name`, which is trained if necessary."""
        prompt = self.config["targets"][name].get("prompt")
        return self.audit_settings | {"target": self.get_or_train_target(name), "prompt": prompt}

    def get_output_path(self, *names):
        return self.work_directory.joinpath(self.split, *names)


def _train_externally(base, members, output_directory, settings):
    """Train without noiseprobe's trainer, so that the model has no training record."""
    from benchmarks.controls.models import FinetuneConfig, train_model

    entries = load_dataset(members).entries
    images = [open_image(entry).convert("RGB") for entry in entries]
    config = FinetuneConfig(str(base), str(members), len(entries), **settings)
    train_model(config, base, images, [entry.caption for entry in entries], output_directory, "auto")

"""The subjects of each split, and a small text-to-image base that has seen none of them."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from safetensors.torch import load_file, save_file

import noiseprobe
from benchmarks.lab.pretrain import PretrainingConfig, pretrain_base
from noiseprobe.data.pixels import open_image
from tests.support.loaders import load_dataset

PEOPLE = {"development": range(1, 11), "reporting": range(11, 31), "pretraining": range(31, 41)}
FACE_REPEATS = 5
PRETRAINING = PretrainingConfig("sd1-wide", view_count=1, latent_channels=8, vae_steps=3000, denoiser_steps=4000)


def list_people(data_directory, split):
    """Return the paths of each ORL subject's photos."""
    return {f"s{number}": sorted(data_directory.glob(f"orl-faces/s{number}-*.jpg")) for number in PEOPLE[split]}


def list_objects(data_directory, split):
    """Return the paths of each DreamBooth subject's photos. Every third subject is for development."""
    directories = sorted(path for path in (data_directory / "dreambooth").iterdir() if path.is_dir())
    return {
        directory.name: sorted(directory.glob("*.jpg"))
        for index, directory in enumerate(directories)
        if (index % 3 == 0) == (split == "development")
    }


def get_or_pretrain_base(data_directory, work_directory):
    """Return the directory of a base that is trained on CIFAR-10 photos and on ten other ORL subjects."""
    directory = work_directory / "pretraining"
    if not (directory / "metadata.jsonl").exists():
        directory.mkdir(parents=True, exist_ok=True)
        rows = []
        for index, entry in enumerate(load_dataset(data_directory / "cifar10-photos").entries):
            open_image(entry).save(directory / f"{index}.png")
            rows.append({"file_name": f"{index}.png", "text": entry.caption})
        faces = [path for paths in list_people(data_directory, "pretraining").values() for path in paths]
        rows += [{"file_name": str(path.resolve()), "text": "a photo of a person"} for path in faces] * FACE_REPEATS
        (directory / "metadata.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    base = work_directory / "base"
    if not (base / "finished").exists():
        pretrain_base(directory, base, PRETRAINING)
        narrow_posterior(base / "vae" / "diffusion_pytorch_model.safetensors")
        (base / "finished").touch()
    return base


def narrow_posterior(path):
    """Give the VAE a negligible variance. Its own would act as strong noise on the training images."""
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    channel_count = len(weights["quant_conv.bias"]) // 2
    weights["quant_conv.weight"][channel_count:] = 0
    weights["quant_conv.bias"][channel_count:] = -20
    save_file(weights, path, {"format": "pt"})


class Subject(NamedTuple):
    name: str
    kind: str  # "people" or "objects"
    paths: list[Path]

    @property
    def prompt(self):
        return "a photo of sks person" if self.kind == "people" else "a photo of sks"


@dataclass
class Workspace:
    """The inputs and the cache of one run. A count of None selects all subjects of the split."""

    data_directory: Path
    work_directory: Path
    split: str
    people_count: int | None
    object_count: int | None

    @property
    def base(self):
        return get_or_pretrain_base(self.data_directory, self.work_directory)

    def list_subjects(self):
        people, objects = list_people(self.data_directory, self.split), list_objects(self.data_directory, self.split)
        return [
            *[Subject(name, "people", paths) for name, paths in people.items()][: self.people_count],
            *[Subject(name, "objects", paths) for name, paths in objects.items()][: self.object_count],
        ]

    def copy_photos(self, paths, *names):
        """Return a directory with `paths`, under `names` in the split's directory."""
        directory = self.work_directory.joinpath(self.split, *names)
        directory.mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copy(path, directory)
        return directory

    def run_audit(self, subject, target, name, **settings):
        """Audit `target` into the directory `name` beside it. A small extractor size keeps the subject test fast."""
        return noiseprobe.audit(
            **{"base": self.base, "target": target, "prompt": subject.prompt, "extractor_size": 112, **settings},
            out=target.with_name(f"{target.stem}-{name}"),
            store=self.work_directory / "store",
        )

"""The order and the augmentation of training batches."""

from noiseprobe.training.batches import iter_batches
from noiseprobe.training.defenses.base import TrainingStage
from noiseprobe.training.defenses.registry import create_defenses
from tests.support import tiny
from tests.support.loaders import load_dataset
from tests.support.training import PREPROCESSOR, create_training_config


def list_sample_bytes(data_directory, config, process_index=0):
    entries = load_dataset(data_directory, captioned=False).entries
    stage = TrainingStage("training", config.steps)
    batches = iter_batches(entries, PREPROCESSOR, config, create_defenses(config), process_index, stage)
    return [image.tobytes() for batch in batches for image in batch.pixels]


def test_iter_batches_yields_each_image_once_per_epoch_across_processes(tmp_path):
    images = tiny.generate_images(24, 1)
    data_directory = tiny.write_dataset(tmp_path / "data", images)
    config = create_training_config(batch_size=4, steps=6, processes=2)
    samples = [list_sample_bytes(data_directory, config, process_index) for process_index in (0, 1)]
    first_epoch, second_epoch = (samples[0][start : start + 12] + samples[1][start : start + 12] for start in (0, 12))
    assert sorted(first_epoch) == sorted(second_epoch) == sorted(image.tobytes() for image in images)
    assert first_epoch != second_epoch


def test_iter_batches_yields_every_crop_and_flip_when_augmenting(tmp_path):
    wide_image = tiny.generate_images(1, 0, size=18)[0][:16]
    config = create_training_config(batch_size=10, steps=10, defense="augment")
    samples = list_sample_bytes(tiny.write_dataset(tmp_path / "data", [wide_image]), config)
    assert set(samples) == {
        wide_image[:, left : left + 16][:, ::direction].tobytes() for left in range(3) for direction in (1, -1)
    }

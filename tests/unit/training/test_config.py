"""The fields of `TrainingConfig` that its fingerprint covers."""

from noiseprobe.training.config import REQUIRED_FINGERPRINT_FIELDS, TrainingConfig
from tests.support.training import create_training_config


def test_training_config_requires_only_the_required_fingerprint_fields():
    """A new field without a default would change every stored fingerprint."""
    required_fields = {name for name, field in TrainingConfig.model_fields.items() if field.is_required()}
    assert required_fields == REQUIRED_FINGERPRINT_FIELDS


def test_get_fingerprint_fields_includes_optional_field_only_when_not_default():
    default_fields = create_training_config(ss_criterion="gap").get_fingerprint_fields()
    assert default_fields.keys() == REQUIRED_FINGERPRINT_FIELDS
    token_fields = create_training_config(ss_criterion="token").get_fingerprint_fields()
    assert token_fields == default_fields | {"ss_criterion": "token"}

"""Resolution of the image encoder for the metrics that an audit can do without: KID and the subject test."""

import os

from noiseprobe.config import defaults
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.errors import InfrastructureError, InputError
from noiseprobe.measurements.extractor_cache import find_cached_extractor, is_hub_id
from noiseprobe.models.formats.model_files import find_weight_files
from noiseprobe.models.model_ref import ExtractorRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.utils.progress import log_message

DEFAULT_EXTRACTOR_VARIABLE = "NOISEPROBE_DEFAULT_EXTRACTOR"  # the location of a copy, for a site without the Hub
HUB_TIMEOUT_SECONDS = 5


def get_extractor_location(spec: InspectionSpec) -> str:
    is_default = spec.extractor == defaults.EXTRACTOR
    return (os.environ.get(DEFAULT_EXTRACTOR_VARIABLE) if is_default else None) or spec.extractor


def resolve_optional_extractor(spec: InspectionSpec, resolver: ModelResolver) -> ExtractorRef | None:
    """Return None if the extractor is unavailable. A cached one needs no request, and an offline Hub is not retried."""
    location = get_extractor_location(spec)
    try:
        if directory := find_cached_extractor(location):
            extractor = resolver.resolve_extractor(str(directory), spec.extractor_size)
            return extractor.model_copy(update={"source": f"{location.partition('@')[0]}@{directory.name}"})
        if is_hub_id(location):
            _check_hub_access(location)
        find_weight_files(resolver.fetch_files(location, ()).path)
        return resolver.resolve_extractor(location, spec.extractor_size)
    except (InputError, InfrastructureError) as error:
        log_message(
            f"{'KID' if spec.holdout else 'the subject test'} is skipped, because --extractor is unavailable: {error}"
        )
        return None


def _check_hub_access(location: str) -> None:
    from huggingface_hub import HfApi

    repository, _, revision = location.partition("@")
    try:
        HfApi().model_info(repository, revision=revision or None, timeout=HUB_TIMEOUT_SECONDS)
    except Exception as error:  # the Hub client raises its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{repository}: the Hugging Face Hub does not provide it: {cause}") from None

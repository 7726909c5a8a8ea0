import pytest


@pytest.fixture
def get_base(request, get_family_base):
    """Return a function from "ddpm", "sd1", "sd2", "sdxl", "sd3" or "flux" to that tiny base model's directory."""
    return lambda name: request.getfixturevalue(name).base if name in ("ddpm", "sd1", "sd2") else get_family_base(name)

import pytest

from .scenarios import Scenarios


@pytest.fixture(scope="session")
def scenarios(tmp_path_factory):
    return Scenarios(tmp_path_factory.mktemp("golden").resolve())

import shutil
from collections.abc import Iterator

import pytest
from properties.seeds import SEEDS
from properties.story import Story


@pytest.fixture(scope="session", params=SEEDS)
def story(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Story]:
    """Played once for all tests, which work on copies: a job costs the same whatever its size."""
    folder = tmp_path_factory.mktemp("story")
    yield Story(request.param, folder)
    shutil.rmtree(folder)

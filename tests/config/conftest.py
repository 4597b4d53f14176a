import pytest

from stocktake import Project
from stocktake.errors import ConfigError


@pytest.fixture
def load(tmp_path):
    def model_of(text):
        (tmp_path / "stocktake.toml").write_text(text, encoding="utf-8")
        return Project(tmp_path).model

    return model_of


@pytest.fixture
def problems(load):
    def problems_of(text):
        with pytest.raises(ConfigError) as caught:
            load(text)
        return caught.value.problems

    return problems_of

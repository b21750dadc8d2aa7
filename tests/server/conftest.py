import shutil
from pathlib import Path

import pytest


@pytest.fixture
def card(tmp_path):
    return Path(shutil.copy(Path(__file__).parents[1] / "data/node.json", tmp_path))

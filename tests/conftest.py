from pathlib import Path

import pytest

from tests.backbone.fixtures import backbone  # noqa: F401
from tests.s3 import s3  # noqa: F401


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder

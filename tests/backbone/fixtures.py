"""For any test that needs the real weights: `from tests.backbone.fixtures import backbone`."""

import pytest

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.settings.backbone import BackboneSettings


@pytest.fixture(scope="session")
def backbone():
    backbone = Backbone(BackboneSettings())
    try:
        backbone.prepare()
    except ColocError as error:
        pytest.skip(f"needs the backbone's weights: {error}")
    return backbone

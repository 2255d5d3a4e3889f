import dask
import pytest

from coloc_dist import colocalize
from coloc_dist.cluster.clients import embedded
from tests.scenes import SIFT, boxes_in, draw


@pytest.fixture(scope="package")
def client():
    """Two worker processes, which come back when killed."""
    with embedded(2, dashboard=False) as client:
        client.wait_for_workers(2, timeout=300)
        # The key is what a test needs to pass this cluster's address as --scheduler.
        fields = ("ca-file", "client.cert", "client.key")
        key = client.security.tls_client_key
        with dask.config.set({f"distributed.comm.tls.{it}": key for it in fields}):
            yield client


@pytest.fixture
def run(client, tmp_path):
    def run(sources, out=tmp_path / "out", **options):
        return colocalize(sources, out, client=client, **SIFT | options)

    return run


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for label, count in [("fish", 24), ("house", 12), ("ladybird", 12)]:
        draw(folder, label, count)
    return folder


@pytest.fixture(scope="package")
def undisturbed(client, photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    colocalize(photos, out, client=client, **SIFT)
    return boxes_in(out)

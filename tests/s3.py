import json

import fsspec
import pytest


@pytest.fixture(scope="session")
def s3():
    """The file system of an S3 server on loopback, with no buckets yet.

    Every `s3://` URL then leads to it, here and in processes started afterwards.
    """
    s3fs = pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    options = {
        "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "key": "testing",
        "secret": "testing",
        "client_kwargs": {"region_name": "us-east-1"},
        "config_kwargs": {"proxies": {}},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(fsspec.config.conf, "s3", options)
        patch.setenv("FSSPEC_S3", json.dumps(options))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield s3fs.S3FileSystem(use_listings_cache=False)
    server.stop()

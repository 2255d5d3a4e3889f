"""Who can reach the embedded cluster, and how long its workers live."""

import asyncio
import stat
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
from distributed import Security, rpc

from coloc_dist.cluster.clients import embedded
from coloc_dist.cluster.tls import make_key, security_in


def listening():
    me = psutil.Process()
    return {
        connection.laddr
        for process in [me, *me.children(recursive=True)]
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


@pytest.fixture(scope="module")
def cluster():
    """A client, the addresses of its scheduler and worker, and the sockets that they opened."""
    before = listening()
    with embedded(1, dashboard=False) as client:
        yield client, [client.scheduler.address, *client.nthreads()], listening() - before


def answers(address, security, patience=1):
    async def ask():
        async with rpc(address, connection_args=arguments, timeout=patience) as server:
            return await server.identity()

    arguments = security.get_connection_args("client")
    try:
        return bool(asyncio.run(ask()))
    except OSError:
        return False


def test_only_the_holder_of_the_key_is_answered(cluster, tmp_path):
    client, addresses, _ = cluster
    make_key(tmp_path)
    stranger = security_in(tmp_path)
    stranger.tls_ca_file = client.security.tls_ca_file  # so that it is the server that refuses
    for address in addresses:
        assert answers(address, client.security, patience=120)
        assert not answers(address, stranger)
        assert not answers(address.replace("tls:", "tcp:"), Security())


def test_no_other_port_is_open(cluster):
    _, addresses, sockets = cluster
    assert {f"tls://{ip}:{port}" for ip, port in sockets} == set(addresses)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_key_and_the_folders_that_dask_imports_from_are_private(cluster):
    client, _, _ = cluster
    folder = Path(client.security.tls_client_key).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    scratch = client.run(lambda dask_worker: dask_worker.local_directory).values()
    for path in [client.cluster.scheduler.local_directory, *scratch]:
        assert Path(path).is_relative_to(folder)


def test_the_dashboard_only_shows():
    pytest.importorskip("bokeh")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with embedded(1, dashboard=True) as client:
        root = client.dashboard_link.removesuffix("status")
        assert b"bokeh" in opener.open(client.dashboard_link).read()
        for route in ("api/v1", "proxy/1/127.0.0.1/", "eventstream", "info/main/logs.html"):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                opener.open(root + route)
        with pytest.raises(Exception, match="disallowed"):
            client.benchmark_hardware()
        key = Path(client.security.tls_client_key)
    assert not key.exists()


def test_a_worker_stays_while_its_parent_does_and_never_reads_stdin():
    watch = (
        "import sys, threading, time; from coloc_dist.cluster.worker import leave_with_parent\n"
        "threading.Thread(target=leave_with_parent, args=[int(sys.argv[1])]).start()\n"
        "import scipy.linalg; print('alive', flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        command = [sys.executable, "-c", watch, str(parent.pid)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as worker:
            assert worker.stdout.readline().strip() == b"alive"
            parent.kill()
            assert worker.wait(timeout=120) == 0

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from coloc_dist.cluster.tls import make_key, security_in


def connect(security):
    """The scheduler's end and a worker's, each having read all that the other sent."""
    listening = security.get_listen_args("scheduler")["ssl_context"]
    connecting = security.get_connection_args("worker")["ssl_context"]
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        worker = pool.submit(connecting.wrap_socket, socket.create_connection(server.getsockname()))
        scheduler = listening.wrap_socket(server.accept()[0], server_side=True)
    scheduler.send(b"x")
    assert worker.result().recv(1) == b"x"
    return scheduler, worker.result()


def test_a_connection_that_ends_abruptly_spares_the_others(tmp_path):
    make_key(tmp_path)
    (healthy, peer), (broken, leaver) = (connect(security_in(tmp_path)) for _ in range(2))
    with healthy, peer, broken:
        leaver.close()
        broken.send(b"x")
        assert broken.recv(1) == b""
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)

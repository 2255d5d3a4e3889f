"""The throwaway TLS key by which the processes of an embedded cluster know one another."""

import ssl
from datetime import datetime
from pathlib import Path
from typing import Any

from distributed import Security

FILE = "cluster.pem"


class ClusterSecurity(Security):
    """Takes a connection that ends without TLS's closing message as closed, as Dask ends them so.

    Otherwise OpenSSL answers with an alert. If that cannot be sent, newer versions keep the error,
    and Python raises it on the next connection that the thread reads, however healthy.
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _ignoring_eof(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _ignoring_eof(super().get_listen_args(role))


def _ignoring_eof(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # OpenSSL 3
    return arguments


def make_key(folder: str) -> None:
    """Write a key and its self-signed certificate. The folder must be private."""
    from cryptography import x509  # here, since the workers do not need it
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=coloc_dist")
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime(1970, 1, 1))  # so that no change of the clock ends a run
        .not_valid_after(datetime(9999, 12, 31))
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path(folder, FILE).touch(0o600, exist_ok=False)
    Path(folder, FILE).write_bytes(certificate.public_bytes(pem) + secret)


def security_in(folder: str) -> Security:
    """Both ends of each connection must hold the folder's key, whatever Dask's configuration."""
    roles = ("client", "scheduler", "worker")
    fields = ["tls_ca_file", *(f"tls_{role}_{part}" for role in roles for part in ("cert", "key"))]
    files = dict.fromkeys(fields, str(Path(folder, FILE)))
    return ClusterSecurity(require_encryption=True, tls_ciphers=None, **files)

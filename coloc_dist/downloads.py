"""Pinned files from the Hugging Face hub, and the digests by which weights are known."""

import errno
import hashlib
import os
from functools import cache
from pathlib import Path

from coloc_dist.errors import ColocError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the hub's client reads it as it is imported


def download(model: str, revision: str, name: str, sha256: str, remedy: str) -> Path:
    """The hub's client locks, shows progress, and answers from its cache without the network."""
    from huggingface_hub import hf_hub_download

    for again in (False, True):
        try:
            file = Path(hf_hub_download(model, name, revision=revision, force_download=again))
        except Exception as error:  # its own, its HTTP library's and its storage backend's
            cause = first_line(error.__cause__ or error)
            if getattr(error, "errno", None) in (errno.EACCES, errno.EROFS, errno.ENOSPC):
                cause += "; HF_HOME names the folder to write to"
            raise ColocError(f"Cannot download the weights ({cause}). {remedy}") from None
        if file_digest(file, remedy) == sha256:
            return file
    raise ColocError(f"The downloaded weights have the wrong checksum. {remedy}")


def file_digest(file: Path, remedy: str) -> str:
    """Its SHA-256."""
    try:
        status = file.stat()
        return _sha256(file, status.st_ino, status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise ColocError(f"Cannot read {file}: {error.strerror}. {remedy}") from None


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


@cache
def _sha256(file: Path, *version: int) -> str:
    """Hashes each version of a file once."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

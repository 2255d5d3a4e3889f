"""Named arrays as the bytes of an `.npz` file."""

import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray


def pack_arrays(arrays: Mapping[str, NDArray]) -> bytes:
    np.savez(sink := io.BytesIO(), allow_pickle=False, **arrays)
    return sink.getvalue()


def unpack_arrays(data: bytes) -> dict[str, NDArray]:
    return dict(np.load(io.BytesIO(data)))

"""Names for the files of a run directory."""

import hashlib
import json
import re
from typing import Any


def digest(value: Any) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def file_stem(label: str) -> str:
    """A name for a label that is safe and distinct on any file system, case-blind ones too.

    >>> file_stem("../Red Fox")[:-9]
    'Red_Fox'
    """
    readable = re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_")[:48] or "class"
    return f"{readable}-{digest(label)[:8]}"

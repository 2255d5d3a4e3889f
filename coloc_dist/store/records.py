"""What a run directory says of itself and of each class, as JSON."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

FORMAT_VERSION = 4


class RunRecord(BaseModel):
    format_version: int
    package_version: str
    settings: dict[str, Any]


class ClassRecord(BaseModel):
    label: str
    state: Literal["waiting", "running", "done", "failed"]
    reason: str = ""
    """Why it failed."""
    since: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When it came into this state."""
    digest: str = ""
    """Of the inputs, settings and code that gave the published tables."""
    keys: dict[str, str] = {}
    """Of the stages that gave them."""
    merged: str = ""
    """A digest of the classes that its boxes were last merged with. Empty before any merge."""
    unmerged: str = ""
    """Why its own images were left out of that merge."""
    checksums: dict[str, int] = {}
    """The CRC-32 of each published file."""
    sources: list[str] = []
    """The folders, archives and manifests that the class was found in."""
    annotations: list[str] = []
    """The files and folders that its examples and candidates were read from."""
    images: int = 0
    absent: int = 0
    skipped: int = 0
    unlisted: int = 0
    """Its boxes that score 0.5 or more in images that only other classes list."""
    examples: int = 0
    """How many of the user's example images were used."""
    unused_examples: list[str] = []
    """Those whose content is no longer in the class."""
    prompt: str = ""
    prompt_weight: float = 0.0
    """Its share in the class model: 0 where the detector does not find it."""
    mean_score: float = 0.0
    doubts: list[str] = []
    """Signs, found without truth, that the boxes are wrong."""
    gap: float = 0.0
    rounds: int = 0
    gaps: list[float] = []
    """The relative duality gap, round by round."""
    seconds: dict[str, float] = {}
    """Wall time by stage."""

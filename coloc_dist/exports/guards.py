"""What an export may replace."""

import re
from pathlib import Path

from coloc_dist.annotations.annotation import Writer
from coloc_dist.errors import ColocError
from coloc_dist.exports.destination import enclosing_run, inside, occupied
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.store.run import Run


def refuse_possible_inputs(paths: list[Path], run: Run, writer: Writer, to: Path) -> None:
    """Where a run may have inputs that it does not list, only an export may be replaced."""
    records = run.records()
    in_examples = inside({path for record in records for path in record.annotations})
    in_sources = inside({path for record in records for path in record.sources})
    lists_all = all(record.sources and record.state == "done" for record in records)
    for path in occupied(paths):
        if in_examples(str(path)):
            raise ColocError(f"Replacing {path} would lose examples. Give --to another place.")
        is_clear = lists_all and not in_sources(str(path)) and not enclosing_run(path)
        is_empty = path.is_file() and not path.stat().st_size
        if not (is_clear or is_empty or (path / EXPORT_MARKER).exists() or _is_export(to, writer)):
            raise ColocError(
                f"{path} is not an export, and the run may need it. Give --to another place, "
                "or remove it yourself."
            )


def _is_export(to: Path, writer: Writer) -> bool:
    """Whether this package wrote what lies at `to`, by its marker or by how its files begin."""
    if not writer.entries:
        files = [to] if to.is_file() else []
    elif (to / writer.pictures / EXPORT_MARKER).exists():
        return True
    else:
        files = list(to.glob(writer.box_files))
    for file in files:
        with file.open("rb") as stream:
            if not re.match(writer.signature, stream.read(100)):
                return False
    return bool(files)

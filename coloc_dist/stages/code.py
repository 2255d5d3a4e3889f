"""Digests of the package's own code and fitted files, so that no result outlives them."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

_IMPORT = re.compile(r"^ *from coloc_dist\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:\n(?: .*\n|\n)*", re.MULTILINE)
_FITTED_FILE = re.compile(r'with_name\("(.+?)"\)')


@cache
def code_digest(*modules: str) -> str:
    """Of some modules, such as `stages.fit`, all that they import, and the fitted files they name.

    The source is read and not imported, which would be slow. `settings` is left out, since a key
    holds the settings' values.
    """
    found: dict[Path, bytes] = {}
    waiting = [file for module in modules for file in _files_of(module)]
    while waiting:
        if (file := waiting.pop()) not in found:
            found[file], imported = _read(file)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(found.values()))).hexdigest()[:24]


@cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files that it depends on."""
    if file.suffix != ".py":
        return hashlib.sha256(file.read_bytes()).digest(), []
    source = file.read_text("utf-8")  # as text, so that line endings make no difference
    needed = [file.with_name(name) for name in _FITTED_FILE.findall(source)]
    for module, names in _IMPORT.findall(_TYPES_ONLY.sub("", source)):
        if not module.startswith("settings"):
            submodules = (f"{module}.{name}" for name in re.findall(r"\b[a-z]\w*", names))
            needed += [file for each in (module, *submodules) for file in _files_of(each)]
    return hashlib.sha256(source.encode()).digest(), needed


@cache
def _files_of(module: str) -> list[Path]:
    path = PACKAGE.joinpath(*module.split("."))
    return [file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()]

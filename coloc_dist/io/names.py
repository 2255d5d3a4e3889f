"""What a file's name, or its first bytes, say about it."""

import re
from typing import Literal

Role = Literal["image", "video", "archive", "other", "unknown"]

_EXTENSIONS: dict[Role, str] = {
    # The second line cannot be decoded, but its files must be reported rather than passed over.
    "image": """jpg jpeg jpe jfif mpo png webp avif heic heif hif tif tiff bmp gif jp2 ppm pgm pbm
        jxl psd svg tga exr dds pcx dcm dng cr2 cr3 nef arw orf raf rw2""",
    "video": "mp4 m4v mov qt 3gp mkv webm avi wmv asf flv mpg mpeg vob ts mts m2ts ogv h264 264",
    "archive": "zip tar tgz tbz2 txz tar.gz tar.bz2 tar.xz",
    "other": """xml json jsonl txt csv tsv parquet yaml yml toml mat names cache xmp aae srt vtt
        md html log ini db url lnk md5 sha256 py ipynb sh xlsx""",
}
EXTENSIONS = {role: tuple(names.split()) for role, names in _EXTENSIONS.items()}
"""By role, in lower case and without the leading dot."""
_ROLES = {extension: role for role in EXTENSIONS for extension in EXTENSIONS[role]}
_DOCUMENTS = {"license", "licence", "readme", "copying", "makefile", "icon\r"}
_LITTER_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
_MASK_FOLDERS = {"annotations", "groundtruth", "segmentationclass", "segmentationobject"}

ARCHIVE_SUFFIX = re.compile(
    rf"\.(?:{'|'.join(map(re.escape, EXTENSIONS['archive']))})(?=/|$)", re.IGNORECASE
)
# Archives that cannot be opened, but may hold a class.
OTHER_ARCHIVE_SUFFIX = re.compile(
    r"(?:\.tar)?\.(?:7z|rar|zipx|zst|tzst|gz|bz2|tbz|xz|lz|lz4|lzma|z|cab|iso|dmg)(?:\.\d+)?$"
    r"|\.(?:zip|tar)\.\d+$",
    re.IGNORECASE,
)

EXPORT_MARKER = ".coloc-export"
"""An empty file in each folder of pictures that an export or a report wrote."""

HEADER_BYTES = 64
_IMAGE_HEADERS = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<WEBP>RIFF....WEBP)|(?P<GIF>GIF8[79]a)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])|(?P<BMP>BM.{12}.\0\0\0)|(?P<PPM>P[1-6]\s)"
    rb"|(?P<JPEG2000>\0\0\0\x0cjP  )|(?P<AVIF>....ftyp(?:avi[fs]|m[is]f1.{4,24}?avif))"
    rb"|(?P<HEIF>....ftyp(?:he[iv][cxms]|m[is]f1))",
    re.DOTALL,
)
_VIDEO_HEADERS = re.compile(
    rb"....(?:ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI |FLV\x01|\x30\x26\xb2\x75|\0\0\x01\xba",
    re.DOTALL,
)


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"[A-Za-z][\w+.-]+://", path) is not None


def is_web(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def split_query(path: str) -> tuple[str, str]:
    """Cut a web address before its `?` or `#`. In any other path these are part of a name."""
    mark = re.search("[?#]", path) if is_web(path) else None
    return (path[: mark.start()], path[mark.start() :]) if mark else (path, "")


def name_of(path: str) -> str:
    return split_query(path)[0].rpartition("/")[2]


def stem_of(path: str) -> str:
    """A file's name less its suffix.

    >>> stem_of("/data/n01.tar.gz"), stem_of("/data/st. bernard.JPG")
    ('n01', 'st. bernard')
    """
    name = name_of(path)
    suffix = ARCHIVE_SUFFIX.search(name) or OTHER_ARCHIVE_SUFFIX.search(name)
    return (name[: suffix.start()] if suffix else name.rpartition(".")[0]) or name


def role_of(path: str) -> Role:
    """What a file's name makes it. Litter, annotations and documents are `other`."""
    name = name_of(path).lower()
    role = _ROLES.get(name.rpartition(".")[2]) if "." in name else None
    if name.startswith("._"):
        return "other"
    if role:
        return role
    if ARCHIVE_SUFFIX.search(name):
        return "archive"
    return "other" if name.startswith(".") or name in _DOCUMENTS else "unknown"


def is_litter(path: str, is_folder: bool) -> bool:
    name = name_of(path)
    if is_folder:
        return name.startswith(".") or name.lower() in _LITTER_FOLDERS
    return name.startswith("._")


def is_mask_folder(path: str) -> bool:
    """Whether public data sets use this name for a folder whose images are truth, not input."""
    return name_of(path).lower() in _MASK_FOLDERS


def is_split(label: str) -> bool:
    return label.lower() in {"train", "training", "val", "valid", "validation", "test", "testing"}


def image_format(header: bytes) -> str | None:
    """Pillow's name for the format of a file that starts so."""
    match = _IMAGE_HEADERS.match(header)
    return match.lastgroup if match else None


def role_of_header(header: bytes) -> Role:
    if image_format(header):
        return "image"
    return "video" if _VIDEO_HEADERS.match(header) else "unknown"


def natural_order(path: str) -> tuple[list[int | str], str]:
    """A sort key that reads runs of digits as numbers.

    >>> sorted(["f10.png", "F9.png"], key=natural_order)
    ['F9.png', 'f10.png']
    """
    parts = re.split(r"([0-9]+)", name_of(path).lower())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], path


_NOT_TEXT = re.compile(r"[\udc80-\udcff]|\\(?=x[0-9a-f]{2})")
_ESCAPED = re.compile(r"\\x([89a-f][0-9a-f]|5c)")


def as_text(name: str) -> str:
    r"""Spell a name from the system as valid Unicode, reversibly.

    >>> print(as_text("caf\udce9.jpg"))
    caf\xe9.jpg
    """
    return _NOT_TEXT.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", name)


def as_system(text: str) -> str:
    """Undo `as_text`."""
    return _ESCAPED.sub(lambda m: bytes.fromhex(m[1]).decode(errors="surrogateescape"), text)

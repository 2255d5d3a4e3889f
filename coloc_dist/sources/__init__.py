"""Folders, archives, manifests and URLs to classes, classes to items, and items to pictures."""

from coloc_dist.sources.classes import find_classes
from coloc_dist.sources.credentials import public
from coloc_dist.sources.decoding import decode, files_of, fingerprint, read_pictures, split
from coloc_dist.sources.items import Item, Picture, Span
from coloc_dist.sources.listing import ClassSource, list_items
from coloc_dist.sources.prefetch import prefetching
from coloc_dist.sources.tables import read_table
from coloc_dist.sources.tree import exists, forget_archives, read_bytes, walk_files

__all__ = [
    "ClassSource",
    "Item",
    "Picture",
    "Span",
    "decode",
    "exists",
    "files_of",
    "find_classes",
    "fingerprint",
    "forget_archives",
    "list_items",
    "prefetching",
    "public",
    "read_bytes",
    "read_pictures",
    "read_table",
    "split",
    "walk_files",
]

"""Folders, archives, manifests and URLs to classes, classes to items, and items to pictures."""

from coloc_dist.io.classes import find_classes, merge_sources
from coloc_dist.io.credentials import public
from coloc_dist.io.decoding import decode, files_of, fingerprint, read_pictures, split
from coloc_dist.io.items import Item, Picture, Span
from coloc_dist.io.listing import ClassSource, list_items
from coloc_dist.io.opening import prefetch
from coloc_dist.io.tables import read_table
from coloc_dist.io.tree import exists, forget_archives, read_bytes, walk_files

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
    "merge_sources",
    "prefetch",
    "public",
    "read_bytes",
    "read_pictures",
    "read_table",
    "split",
    "walk_files",
]

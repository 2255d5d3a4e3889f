"""A video file's frames as upright RGB pictures. FFmpeg is imported only once one is read."""

from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import size_within
from coloc_dist.errors import Unreadable
from coloc_dist.io import tree
from coloc_dist.io.cuts import THUMBNAIL_SIDE, Frame
from coloc_dist.io.items import Keyframe, Picture

if TYPE_CHECKING:
    from coloc_dist.io.video import Timeline


@tree.once_per_stamp
def timeline_of(path: str) -> "Timeline":
    from coloc_dist.io.video import scan

    return scan(tree.open_blob(path))


def video_frames(
    path: str,
    hashed_at: str,
    fingerprint: str | None,
    seen: Sequence[int],
    sampled: Container[int],
    side: int | None,
    keyframes: Sequence[Keyframe] = (),
) -> Iterator[Frame]:
    """Those of the `seen` frames that are sound. Without `keyframes`, the file is scanned for them.

    The fingerprint is checked before and after, unless the file's stamp is still `hashed_at`.
    """
    from av.video.reformatter import VideoReformatter

    from coloc_dist.io.video import read_frames

    def check() -> str:
        with tree.read_before(fingerprint):
            stamp = tree.status(path).stamp
            if fingerprint and (not stamp or stamp != hashed_at):
                tree.expect(fingerprint, _hash_file(path, stamp))
        return stamp

    before, failure, wanted = check(), None, set(seen)
    small, large = VideoReformatter(), VideoReformatter()  # each keeps its scaler between frames
    try:
        stretches = [(seen, keyframes)] if keyframes else timeline_of(path, before).stretches(seen)
        for stretch, keys in stretches:
            for number, frame, stream in read_frames(tree.open_blob(path), keys):
                if number in wanted:
                    thumbnail = _rgb(small, frame, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), "AREA")
                    shown = number in sampled
                    picture = _upright(large, frame, stream, side, number) if shown else None
                    yield Frame(number, thumbnail, picture)
                if number >= stretch[-1]:
                    break
    except Unreadable as error:
        failure = error  # a change of the file may be its cause, so that is reported first
    if fingerprint:
        tree.expect(before, check())
    if failure:
        raise failure


@tree.once_per_stamp
def _hash_file(path: str) -> str:
    return tree.open_blob(path).fingerprint()


def _upright(reformatter: Any, frame: Any, stream: Any, side: int | None, number: int) -> Picture:
    """Make the pixels square by changing the width, as players do, then apply the rotation."""
    width, height = max(1, round(frame.width * (stream.sample_aspect_ratio or 1))), frame.height
    pixels = _rgb(reformatter, frame, size_within(width, height, side), "BICUBIC")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # It maps a stored (x, y) to (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, width, height, a, d = pixels.swapaxes(0, 1), height, width, c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return Picture(pixels.copy(), width, height, number)


def _rgb(reformatter: Any, frame: Any, size: tuple[int, int], method: str) -> NDArray:
    try:
        rgb = reformatter.reformat(frame, *size, "rgb24", interpolation=method, threads=1)
    except (OSError, ValueError) as error:
        raise Unreadable("the video's colour format is not supported") from error
    return rgb.to_ndarray()

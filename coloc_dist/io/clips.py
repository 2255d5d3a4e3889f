"""Video files and folders of frames, behind one interface."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coloc_dist.errors import Unreadable
from coloc_dist.io import tree
from coloc_dist.io.cuts import THUMBNAIL_SIDE, Frame
from coloc_dist.io.images import decode_image, fit
from coloc_dist.io.items import Keyframe, Picture
from coloc_dist.io.names import name_of

if TYPE_CHECKING:
    import av


def video_frames(
    path: str,
    keyframes: Sequence[Keyframe],
    last: int,
    seen: Container[int],
    sampled: Container[int],
    side: int | None,
) -> Iterator[Frame]:
    """Those of the `seen` frames of a video file, up to the `last`, that are sound."""
    from av.video.reformatter import VideoReformatter

    from coloc_dist.io.video import read_frames

    small, large = VideoReformatter(), VideoReformatter()  # each keeps its scaler between frames
    for number, frame, stream in read_frames(tree.open_blob(path), keyframes):
        if number in seen:
            thumbnail = _rgb(small, frame, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), "AREA")
            picture = _upright(large, frame, stream, side, number) if number in sampled else None
            yield Frame(number, thumbnail, picture)
        if number >= last:
            return


def folder_frames(
    paths: Sequence[str],
    read: Callable[[int], bytes],
    seen: Sequence[int],
    sampled: Container[int],
    side: int | None,
    faults: dict[int, Unreadable],
) -> Iterator[Frame]:
    """The `seen` frames of a folder. Those that fail go to `faults`, with the reason."""
    for number in seen:
        if number >= len(paths):
            return
        try:
            data = read(number)
            small = Image.fromarray(decode_image(data, 4 * THUMBNAIL_SIDE).pixels)
            picture = replace(decode_image(data, side), frame=number) if number in sampled else None
        except Unreadable as error:
            faults[number] = type(error)(f"frame {number}: {name_of(paths[number])}: {error}")
            continue
        thumbnail = small.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
        yield Frame(number, np.asarray(thumbnail), picture)


def _upright(
    reformatter: Any, frame: "av.VideoFrame", stream: Any, side: int | None, number: int
) -> Picture:
    """Make the pixels square by changing the width, as players do, then apply the rotation."""
    width, height = max(1, round(frame.width * (stream.sample_aspect_ratio or 1))), frame.height
    pixels = _rgb(reformatter, frame, fit(width, height, side), "BICUBIC")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # It maps a stored (x, y) to (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, width, height, a, d = pixels.swapaxes(0, 1), height, width, c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return Picture(pixels.copy(), width, height, number)


def _rgb(reformatter: Any, frame: "av.VideoFrame", size: tuple[int, int], method: str) -> NDArray:
    try:
        rgb = reformatter.reformat(frame, *size, "rgb24", interpolation=method, threads=1)
    except (OSError, ValueError) as error:
        raise Unreadable("the video's colour format is not supported") from error
    return rgb.to_ndarray()

"""A video file's packets and frames, through FFmpeg."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import av

from coloc_dist.errors import Unreadable
from coloc_dist.io.items import Keyframe
from coloc_dist.io.storage import Blob

MAX_FRAME_PIXELS = 40_000_000

# No playlists, and no protocol at all: FFmpeg reads the one file object that it is given.
_CONFINED = {
    "format_whitelist": "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,ogg,h264,hevc",
    "protocol_whitelist": "none",
}
_DECODER = {"max_pixels": str(MAX_FRAME_PIXELS), "threads": "1"}
# Cameras write tags that are not UTF-8. PyAV accepts those from version 19, and has no option.
_LENIENT: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


@contextmanager
def open_video(blob: Blob) -> Iterator[Any]:
    """The file's main video stream."""
    if not blob.size:
        raise Unreadable("empty file")
    try:
        container = av.open(blob.stream(), "r", container_options=_CONFINED, **_LENIENT)
    except (av.FFmpegError, OSError) as error:  # "no memory" too: a header with an absurd count
        raise Unreadable("damaged, or not a video in a supported format") from error
    with container:
        cover = av.stream.Disposition.attached_pic
        streams = [each for each in container.streams.video if not each.disposition & cover]
        if not streams:
            raise Unreadable("the file has no video stream")
        if not (codec := streams[0].codec_context):
            raise Unreadable("the video's codec is not supported")
        width = max(codec.width, round(codec.width * (streams[0].sample_aspect_ratio or 1)))
        if width * codec.height > MAX_FRAME_PIXELS:
            limit = f"the limit of {MAX_FRAME_PIXELS // 10**6} megapixels"
            raise Unreadable(f"{width} x {codec.height} is over {limit}")
        codec.thread_count, codec.options = 1, dict(_DECODER)
        yield streams[0]


@contextmanager
def open_at(blob: Blob, start: Keyframe) -> Iterator[tuple[Any, Iterator[av.Packet]]]:
    """The stream, and its packets from a keyframe on."""
    if start.packet and start.time is not None and start.offset is not None:
        with open_video(blob) as stream:
            if packets := _seek(stream, start.time, start.offset):
                yield stream, packets
                return
    with open_video(blob) as stream:
        yield stream, islice(packets_of(stream), start.packet, None)


def _seek(stream: Any, time: int, offset: int) -> Iterator[av.Packet] | None:
    """Seeking is inexact in some containers, so the keyframe is known by its place in the file."""
    try:
        stream.container.seek(time, stream=stream)
    except (av.FFmpegError, OSError):
        return None
    packets = packets_of(stream)
    for packet in packets:
        if (packet.pos, time_of(packet)) == (offset, time):
            return chain([packet], packets)
        if (packet.pos or 0) > offset:
            break
    return None


def packets_of(stream: Any) -> Iterator[av.Packet]:
    """The packets from the next keyframe to where the file ends or breaks."""
    started = False
    try:
        for packet in stream.container.demux(stream):
            started = started or packet.is_keyframe
            if started and packet.size:
                yield packet
    except MemoryError:
        raise
    except (av.FFmpegError, OSError):
        return


def decode_packets(
    stream: Any, packets: Iterable[tuple[int, av.Packet]]
) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Frames in display order, each with its packet's index. A damaged one is None."""
    for index, packet in chain(packets, [(sys.maxsize, None)]):
        if packet is not None:
            packet.pts = index  # the decoder hands it on to the frame
        try:
            frames = stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            yield index, None
        else:
            yield from ((frame.pts, None if frame.is_corrupt else frame) for frame in frames)


def time_of(packet: av.Packet) -> int | None:
    return packet.pts if packet.dts is None else packet.dts

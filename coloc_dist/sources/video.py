"""Numbering a video file's frames, and decoding any stretch of them.

Timestamps may be missing, repeated or uneven, so they do not number the frames. One pass over the
packets finds the number of each keyframe, and decoding counts on from there.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import av

from coloc_dist.errors import Unreadable
from coloc_dist.sources.items import Keyframe
from coloc_dist.sources.storage import Blob

MAX_FRAME_PIXELS = 40_000_000
# Keyframes closer than this are not noted: smaller spans, against frames decoded in vain.
KEYFRAME_SPACING = 16
# Packets decoded to see that each gives one frame: time, against the rare stream that differs.
TRIAL_PACKETS = 8
# How much shorter than its header says a whole file may be, in seconds.
DURATION_SLACK = 0.5

# No playlists, and no protocol at all: FFmpeg reads the one file object that it is given.
_CONFINED = {
    "format_whitelist": "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,ogg,h264,hevc",
    "protocol_whitelist": "none",
}
_DECODER = {"max_pixels": str(MAX_FRAME_PIXELS), "threads": "1"}


@dataclass(frozen=True)
class Timeline:
    length: int
    keyframes: tuple[Keyframe, ...]
    damage: str | None


def scan(blob: Blob) -> Timeline:
    """Count the frames and number the keyframes, as a rule without decoding."""
    with open_video(blob) as stream:
        timeline = _read_packets(stream, blob.size)
    if not timeline.length:
        raise Unreadable(timeline.damage or "the video has no frames")
    with open_video(blob) as stream:
        trial = list(islice(_packets(stream), TRIAL_PACKETS))
        expected = _count(trial)[0]
        if sum(frame is not None for _, frame in _decode(stream, enumerate(trial))) >= expected:
            return timeline
    with open_video(blob) as stream:  # interlaced video, for one, may hold a field in each packet
        return _recount(stream, timeline)


def keyframes_for(keyframes: Sequence[Keyframe], frames: range) -> tuple[Keyframe, ...]:
    """The keyframes from the last one at or before a stretch of frames, up to its end."""
    first, stop = (bisect_right(keyframes, frames[i], key=lambda k: k.frame) for i in (0, -1))
    return tuple(keyframes[max(first - 1, 0) : stop])


def read_frames(
    blob: Blob, keyframes: Sequence[Keyframe]
) -> Iterator[tuple[int, av.VideoFrame | None, Any]]:
    """From the first keyframe on: each frame's number, the frame unless damaged, its stream."""
    start = keyframes[0]
    numbers = {keyframe.packet: keyframe.frame for keyframe in keyframes}
    number = start.frame
    with _open_at(blob, start) as (stream, packets):
        started = start.packet == 0
        for packet, frame in _decode(stream, enumerate(packets, start.packet)):
            # What is shown before the first keyframe needs the frames before that.
            started = started or packet == start.packet
            if started:
                number = max(number, numbers.get(packet, 0))
                yield number, frame, stream
                number += 1


@contextmanager
def open_video(blob: Blob) -> Iterator[Any]:
    """The file's main video stream."""
    if not blob.size:
        raise Unreadable("empty file")
    try:
        with av.open(
            blob.stream(), "r", container_options=_CONFINED, metadata_errors="replace"
        ) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [each for each in container.streams.video if not each.disposition & cover]
            if not streams:
                raise Unreadable("the file has no video stream")
            if not (codec := streams[0].codec_context):
                raise Unreadable("the video's codec is not supported")
            if codec.width * codec.height > MAX_FRAME_PIXELS:
                limit = f"the limit of {MAX_FRAME_PIXELS // 10**6} megapixels"
                raise Unreadable(f"{codec.width} x {codec.height} is over {limit}")
            codec.thread_count, codec.options = 1, dict(_DECODER)
            yield streams[0]
    except MemoryError:
        raise
    except (av.FFmpegError, OSError) as error:
        raise Unreadable("damaged, or not a video in a supported format") from error


@contextmanager
def _open_at(blob: Blob, start: Keyframe) -> Iterator[tuple[Any, Iterator[av.Packet]]]:
    """The stream, and its packets from a keyframe on."""
    if start.packet and start.time is not None and start.offset is not None:
        with open_video(blob) as stream:
            if packets := _seek(stream, start.time, start.offset):
                yield stream, packets
                return
    with open_video(blob) as stream:
        yield stream, islice(_packets(stream), start.packet, None)


def _seek(stream: Any, time: int, offset: int) -> Iterator[av.Packet] | None:
    """Seeking is inexact in some containers, so the keyframe is known by its place in the file."""
    try:
        stream.container.seek(time, stream=stream)
    except av.FFmpegError:
        return None
    packets = _packets(stream)
    for packet in packets:
        if packet.pos is not None and packet.pos >= offset:
            return chain([packet], packets) if packet.pos == offset else None
    return None


def _packets(stream: Any) -> Iterator[av.Packet]:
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


def _decode(
    stream: Any, packets: Iterable[tuple[int, av.Packet]]
) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """Frames in display order, each with its packet's index. A damaged one is None."""
    for index, packet in chain(packets, [(-1, None)]):
        if packet is not None:
            packet.pts = index  # the decoder hands it on to the frame
        try:
            frames = stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            yield -1, None
        else:
            yield from ((frame.pts, None if frame.is_corrupt else frame) for frame in frames)


def _count(packets: Iterable[av.Packet]) -> tuple[int, list[Keyframe], av.Packet | None]:
    """The number of frames that packets hold, the keyframes among them, and the last packet."""
    length, keyframes, packet, key_time = 0, list[Keyframe](), None, None
    for index, packet in enumerate(packets):
        if index == 0 or (packet.is_keyframe and length >= keyframes[-1].frame + KEYFRAME_SPACING):
            time = packet.pts if packet.dts is None else packet.dts
            keyframes.append(Keyframe(length, index, time, packet.pos))
            key_time = packet.pts
        elif key_time is not None and packet.pts is not None and packet.pts < key_time:
            # Stored after the keyframe but shown before it: at the very start, it cannot be.
            if len(keyframes) == 1:
                continue
            keyframes[-1] = keyframes[-1]._replace(frame=keyframes[-1].frame + _is_shown(packet))
        else:
            key_time = None
        length += _is_shown(packet)
    return length, keyframes, packet


def _is_shown(packet: av.Packet) -> bool:
    """An edit list hides some packets, and VP8 marks its hidden frames in their first byte."""
    if packet.stream.codec_context.name == "vp8":  # type: ignore[attr-defined]
        return bool(memoryview(packet)[0] & 0x10)  # type: ignore[arg-type]
    return not packet.is_discard


def _read_packets(stream: Any, file_size: int) -> Timeline:
    length, keyframes, last = _count(_packets(stream))
    cut_short = last is not None and _is_cut_short(stream, last, file_size)
    damage = f"the video is cut short after {length} frames" if cut_short else None
    return Timeline(length, tuple(keyframes), damage)


def _is_cut_short(stream: Any, last: av.Packet, file_size: int) -> bool:
    """Whether the container promises more than the packets up to the last one."""
    container = stream.container.format.name
    if container.startswith("mov"):
        entries = stream.index_entries
        return len(entries) > 0 and entries[-1].pos + entries[-1].size > file_size
    return bool(last.is_corrupt)


def _recount(stream: Any, timeline: Timeline) -> Timeline:
    """Number the keyframes by decoding everything."""
    by_packet = {keyframe.packet: keyframe for keyframe in timeline.keyframes[1:]}
    length, keyframes = 0, [timeline.keyframes[0]]
    for packet, _ in _decode(stream, enumerate(_packets(stream))):
        if packet in by_packet:
            keyframes.append(by_packet.pop(packet)._replace(frame=length))
        length += 1
    if not length:
        raise Unreadable("no frame of the video decodes")
    return Timeline(length, tuple(keyframes), timeline.damage)

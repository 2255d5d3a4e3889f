"""Numbering a video file's frames, and decoding any stretch of them.

Timestamps may be missing, repeated or uneven, so they do not number the frames. One pass over the
packets finds the number of each keyframe, and decoding counts on from there.
"""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import Any

import av

from coloc_dist.errors import Unreadable
from coloc_dist.io.items import Keyframe
from coloc_dist.io.packets import decode_packets, open_at, open_video, packets_of, time_of
from coloc_dist.io.storage import Blob

# Keyframes closer than this are not noted: smaller spans, against frames decoded in vain.
KEYFRAME_SPACING = 16
# Packets decoded to see that each gives one frame: time, against the rare stream that differs.
TRIAL_PACKETS = 8
# A decoder returns a frame at most this many packets after it was given it.
MAX_DELAY = 32
# A frame may be shown before a damaged one that it was built from, so a few are held back.
HELD_FRAMES = 8

_SEGMENT = b"\x18\x53\x80\x67"  # the Matroska element that holds all else


@dataclass(frozen=True)
class Timeline:
    length: int
    keyframes: tuple[Keyframe, ...]
    damage: str | None

    def keyframes_for(self, frames: range) -> tuple[Keyframe, ...]:
        """The keyframes from the last one at or before a stretch of frames, up to its end."""
        first, stop = (bisect_right(self.keyframes, frames[i], key=itemgetter(0)) for i in (0, -1))
        return self.keyframes[first - 1 : stop]

    def stretches(self, frames: Iterable[int]) -> list[tuple[range, tuple[Keyframe, ...]]]:
        """Cover ascending frames with stretches, starting anew wherever seeking skips something."""
        found: list[range] = []
        for frame in frames:
            stretch = range(frame, frame + 1)
            if found and self.keyframes_for(stretch)[0].frame <= found[-1].stop:
                stretch = range(found.pop().start, frame + 1)
            found.append(stretch)
        return [(stretch, self.keyframes_for(stretch)) for stretch in found]


def scan(blob: Blob) -> Timeline:
    """Count the frames and number the keyframes, as a rule without decoding."""
    with open_video(blob) as stream:
        length, keyframes = _count(packets_of(stream))
        cut_short = _promised_size(stream, blob.read(0, 128)) > blob.size
    damage = f"the video is cut short after {length} frames" if cut_short else None
    if not length:
        raise Unreadable(damage or "the video has no frames")
    timeline = Timeline(length, tuple(keyframes), damage)
    with open_video(blob) as stream:
        trial = list(islice(packets_of(stream), TRIAL_PACKETS))
        expected = _count(trial)[0]  # before decoding, which overwrites the packets' times
        decoded = sum(frame is not None for _, frame in decode_packets(stream, enumerate(trial)))
    if decoded >= expected:
        return timeline
    with open_video(blob) as stream:  # interlaced video, for one, may hold a field in each packet
        return _recount(stream, timeline)


def read_frames(
    blob: Blob, keyframes: Sequence[Keyframe]
) -> Iterator[tuple[int, av.VideoFrame, Any]]:
    """The sound frames from the first keyframe on, each with its number and its stream.

    Damage costs the frames up to the next keyframe. What a decoder makes of those depends on where
    it started, and it may leave some out without a word, which would misnumber the others.
    """
    stops = [*(keyframe.frame for keyframe in keyframes[1:]), sys.maxsize]
    stretches = {key.packet: (key, stop) for key, stop in zip(keyframes, stops, strict=True)}
    # Counting starts at once in the first stretch, whose keyframe may be a hidden one.
    number, stop, damaged = 0, stops[0] if stretches.pop(0, None) else 0, -1
    held: list[tuple[int, tuple[int, av.VideoFrame, Any]]] = []
    with open_at(blob, keyframes[0]) as (stream, packets):
        for packet, frame in decode_packets(stream, enumerate(packets, keyframes[0].packet)):
            if frame is None:
                held, stop = [each for each in held if each[0] < packet], 0
                damaged = packet
                continue
            if packet in stretches:
                key, end = stretches[packet]
                # The packets after a keyframe are decoded, and may fail, before it comes out.
                number, stop = key.frame, end if damaged <= packet + key.leading else 0
            if number < stop:
                held.append((packet, (number, frame, stream)))
                number += 1
            elif packet > keyframes[-1].packet + MAX_DELAY:
                break
            if len(held) > HELD_FRAMES:
                yield held.pop(0)[1]
        yield from (found for _, found in held)


def _count(packets: Iterable[av.Packet]) -> tuple[int, list[Keyframe]]:
    """The number of frames that packets hold, and the keyframes among them."""
    length, keyframes, key_time = 0, list[Keyframe](), None
    for index, packet in enumerate(packets):
        shown = _is_shown(packet)
        if index == 0 or (
            packet.is_keyframe and shown and length >= keyframes[-1].frame + KEYFRAME_SPACING
        ):
            keyframes.append(Keyframe(length, index, time_of(packet), packet.pos))
            key_time = packet.pts
        elif key_time is not None and packet.pts is not None and packet.pts < key_time:
            # Stored after the keyframe but shown before it: at the very start, it cannot be.
            if len(keyframes) == 1:
                continue
            last = keyframes[-1]
            keyframes[-1] = last._replace(frame=last.frame + shown, leading=last.leading + 1)
        else:
            key_time = None
        length += shown
    return length, keyframes


def _is_shown(packet: av.Packet) -> bool:
    """An edit list hides some packets, and VP8 marks its hidden frames in their first byte."""
    if packet.stream.codec_context.name == "vp8":
        return bool(memoryview(packet)[0] & 0x10)
    return not packet.is_discard


def _promised_size(stream: Any, header: bytes) -> int:
    """How long the container says the file is, at least. FFmpeg stops silently before that."""
    container = stream.container.format.name
    if container.startswith("mov") and len(entries := stream.index_entries):
        return entries[-1].pos + entries[-1].size
    size, unknown = 0, 0
    if container == "avi":
        size, unknown = int.from_bytes(header[4:8], "little"), 2**32 - 1
    elif container.startswith("matroska") and (field := header.partition(_SEGMENT)[2]):
        width = 9 - field[0].bit_length()  # in bytes, told by the leading zeros
        unknown = 2 ** (7 * width) - 1
        size = int.from_bytes(field[:width]) & unknown
    return 0 if size == unknown else size


def _recount(stream: Any, timeline: Timeline) -> Timeline:
    """Number the keyframes by decoding everything."""
    by_packet = {keyframe.packet: keyframe for keyframe in timeline.keyframes[1:]}
    length, keyframes = 0, [timeline.keyframes[0]]
    for packet, _ in decode_packets(stream, enumerate(packets_of(stream))):
        if packet in by_packet:
            keyframes.append(by_packet.pop(packet)._replace(frame=length))
        length += 1
    if not length:
        raise Unreadable("no frame of the video decodes")
    return Timeline(length, tuple(keyframes), timeline.damage)

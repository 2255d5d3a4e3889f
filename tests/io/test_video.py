import pickle
import socket
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from coloc_dist.errors import Unreadable
from coloc_dist.io import (
    ClassSource,
    decode,
    fingerprint,
    list_items,
    packets,
    read_pictures,
    split,
    video,
)
from coloc_dist.io.tree import open_blob

CUTS = (21, 40, 47)
OPEN_GOP = {"x264-params": "open-gop=1:scenecut=0:b-adapt=0:bframes=3:keyint=11"}
ENCODINGS = {
    "h264.mp4": {},
    "open-gop.mp4": {"options": OPEN_GOP},
    "open-gop.ts": {"options": OPEN_GOP},
    "open-gop.mkv": {"options": OPEN_GOP},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "uneven.mp4": {"times": [n + n * n // 9 for n in range(70)]},
    "hevc.mov": {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none"}},
    "h264.avi": {},
    "h264.flv": {},
    "bare.h264": {},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg"},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "wmv2.wmv": {"codec": "wmv2"},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"cpu-used": "8"}},
}


def item_at(path, **options):
    (item,) = list_items(ClassSource.of("any", [path], **options))
    return item


def decode_all(path, step=1, size=1000, side=None, **options):
    """The pictures of all spans, and the reasons given."""
    pictures, reasons = [], []
    for span in split(item_at(path, **options), step, size):
        try:
            pictures.extend(decode(pickle.loads(pickle.dumps(span)), side))
        except Unreadable as error:
            reasons.append(str(error))
    return pictures, reasons


def plain_frames(path):
    with av.open(str(path)) as container:
        frames = container.decode(video=0)
        return [frame.to_ndarray(format="rgb24", interpolation="BICUBIC") for frame in frames]


def assert_same(pictures, frames, numbers):
    assert [picture.frame for picture in pictures] == list(numbers)
    assert all(np.array_equal(picture.pixels, frames[picture.frame]) for picture in pictures)


@pytest.mark.parametrize("name", ENCODINGS)
def test_any_split_gives_the_frames_of_a_plain_decode(make, tmp_path, name):
    path = make.video(tmp_path / name, make.footage(70, CUTS), **ENCODINGS[name])
    frames = plain_frames(path)
    assert len(frames) == 70
    for step, size, after_cuts in [(1, 70, CUTS), (1, 9, CUTS), (10, 1, (30, 40, 50))]:
        pictures, reasons = decode_all(path, step, size)
        assert not reasons
        assert_same(pictures, frames, range(0, 70, step))
        assert tuple(picture.frame for picture in pictures if picture.after_cut) == after_cuts
    assert_same(list(read_pictures(str(path), [3, 4, 50, 69], None)), frames, [3, 4, 50, 69])


@pytest.mark.parametrize("name", ["h264.mp4", "open-gop.ts", "open-gop.mkv", "mpeg4.avi"])
def test_a_late_span_reads_little_of_a_long_video(make, tmp_path, monkeypatch, name):
    path = make.video(tmp_path / name, make.footage(400, (), 48, 32), **ENCODINGS[name])
    packets_of, read = packets.packets_of, []
    spans = split(item_at(path), 10, 2)
    monkeypatch.setattr(
        packets, "packets_of", lambda s: (read.append(p) or p for p in packets_of(s))
    )
    assert [picture.frame for picture in decode(spans[-2], 16)] == [360, 370]
    assert 20 < len(read) < 90
    assert len(pickle.dumps(spans[-2])) < 1000


def test_frames_that_an_edit_list_hides_are_not_counted(make, tmp_path):
    path = make.video(tmp_path / "trimmed.mp4", make.footage(60), times=list(range(-5, 55)))
    frames = plain_frames(path)
    assert len(frames) == 55
    assert_same(decode_all(path, 1, 7)[0], frames, range(55))


def test_a_recording_may_start_between_keyframes(make, tmp_path):
    path = make.video(tmp_path / "late.ts", make.footage(80), options=OPEN_GOP)
    path.write_bytes(path.read_bytes()[188 * 20 :])
    frames = plain_frames(path)
    pictures, reasons = decode_all(path, 1, 7)
    assert not reasons
    assert_same(pictures, frames, range(len(frames)))


def test_counting_by_decoding_agrees_with_counting_packets(make, tmp_path):
    path = make.video(tmp_path / "clip.mp4", make.footage(70), options=OPEN_GOP)
    blob = open_blob(str(path))
    timeline = video.scan(blob)
    with video.open_video(blob) as stream:
        assert video._recount(stream, timeline) == timeline


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_rotation_is_applied(make, tmp_path, degrees, mirror):
    def prepare(stream):
        stream.set_display_rotation(degrees, hflip=mirror)

    path = make.video(tmp_path / "phone.mov", make.footage(2), prepare=prepare)
    expected = np.rot90(plain_frames(path)[0], degrees // 90)[:, :: -1 if mirror else 1]
    picture = decode_all(path)[0][0]
    assert np.array_equal(picture.pixels, expected)
    assert (picture.height, picture.width) == expected.shape[:2]


def test_odd_sizes_and_wide_pixels(make, tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = make.video(tmp_path / "dv.mp4", make.footage(2, (), 51, 33), "mpeg4", prepare=prepare)
    picture = decode_all(path, side=34)[0][0]
    assert (picture.width, picture.height, picture.pixels.shape) == (102, 33, (11, 34, 3))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi"])
@pytest.mark.parametrize("percent", [55, 70, 85])
def test_a_video_that_is_cut_short_keeps_its_start(make, tmp_path, name, percent):
    muxer = {"movflags": "faststart"} if name == "clip.mp4" else None
    path = make.video(tmp_path / name, make.footage(70), options={"bf": "0"}, muxer=muxer)
    frames, data = plain_frames(path), path.read_bytes()
    path.write_bytes(data[: len(data) * percent // 100])
    pictures, reasons = decode_all(path, 5, 3)
    assert 3 < len(pictures) < 14
    assert_same(pictures, frames, range(0, 5 * len(pictures), 5))
    assert "cut short" in reasons[-1]


@pytest.mark.parametrize("victim", [24, 25, 30, 47])
@pytest.mark.parametrize("spared", [0, 12])
def test_damage_in_the_middle_costs_only_the_frames_near_it(make, tmp_path, victim, spared):
    path = make.video(tmp_path / "clip.mp4", make.footage(70))
    frames, data = plain_frames(path), bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[victim]
        data[packet.pos + spared : packet.pos + packet.size] = b"\xff" * (packet.size - spared)
    path.write_bytes(data)
    pictures, reasons = decode_all(path)
    assert spared or reasons  # a decoder cannot tell all altered data from sound data
    numbers = [picture.frame for picture in pictures]
    assert {*range(22), *range(60, 70)} <= set(numbers)
    if reasons:
        assert_same(pictures, frames, numbers)
    pieces = decode_all(path, 1, 5)[0]
    assert_same(pieces, {p.frame: p.pixels for p in pictures}, [p.frame for p in pictures])


def test_what_ffmpeg_refuses_is_the_files_fault(make, tmp_path):
    options = {"x264-params": "colormatrix=YCgCo"}
    path = make.video(tmp_path / "clip.mp4", make.footage(3), options=options)
    assert decode_all(path) == ([], ["the video's colour format is not supported"])
    data = bytearray(path.read_bytes())
    count = data.rindex(b"stts") + 8  # of durations: FFmpeg then reports a lack of memory
    data[count : count + 4] = b"\x7f\xff\xff\xff"
    path.write_bytes(data)
    with pytest.raises(Unreadable, match="damaged"):
        decode_all(path)


def test_a_playlist_opens_nothing(make, tmp_path, monkeypatch):
    make.video(tmp_path / "other.ts", make.footage(3))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        for text in (
            "ffconcat version 1.0\nfile other.ts\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
        ):
            (tmp_path / "list.mp4").write_text(text)
            with pytest.raises(Unreadable, match="not a video"):
                split(item_at(tmp_path / "list.mp4"), 1, 10)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_content_decides_where_the_name_misleads(make, tmp_path):
    make.video(tmp_path / "clip.mp4", make.footage(3)).rename(tmp_path / "download")
    (tmp_path / "photo.mp4").write_bytes(make.png())
    assert [picture.frame for picture in decode_all(tmp_path / "download")[0]] == [0, 1, 2]
    assert [picture.frame for picture in decode_all(tmp_path / "photo.mp4")[0]] == [None]


@pytest.mark.parametrize("name", ["clips.tar", "clips.tgz", "clips.zip"])
def test_a_video_in_an_archive(make, tmp_path, name):
    path = make.video(tmp_path / "clip.mp4", make.footage(50))
    members = {"clip.mp4": path.read_bytes()}
    data = make.zip(members) if "zip" in name else make.tar(members, "gz" * ("gz" in name))
    (tmp_path / name).write_bytes(data)
    assert_same(decode_all(tmp_path / name, 10, 2)[0], plain_frames(path), range(0, 50, 10))


def test_a_flash_is_not_a_cut(make, tmp_path):
    frames = make.footage(30)
    frames[12] = frames[13] = np.full_like(frames[0], 250)
    pictures = decode_all(make.video(tmp_path / "flash.mp4", frames))[0]
    assert [picture.after_cut for picture in pictures] == [False] * 30


def test_a_folder_of_frames_is_a_video(make, tmp_path):
    frames = make.footage(30, [13])
    make.files(
        tmp_path, {f"f{n}.png": make.encode(Image.fromarray(f)) for n, f in enumerate(frames)}
    )
    for size in (1, 100):
        pictures, reasons = decode_all(tmp_path, 4, size, frame_folders=True)
        assert_same(pictures, frames, range(0, 30, 4))
        assert ([p.frame for p in pictures if p.after_cut], reasons) == ([16], [])
    assert_same(list(read_pictures(str(tmp_path), [2, 11], None)), frames, [2, 11])

    before = item_at(tmp_path, frame_folders=True)
    content = fingerprint(before)
    (tmp_path / "f8.png").write_bytes(b"")
    after = item_at(tmp_path, frame_folders=True)
    assert before.stamp != after.stamp
    assert content != fingerprint(after)
    pictures, reasons = decode_all(tmp_path, 4, frame_folders=True)
    assert_same(pictures, frames, [0, 4, 12, 16, 20, 24, 28])
    assert reasons == ["frame 8: f8.png: empty file"]


def test_a_frame_past_the_end_is_an_error(make, tmp_path):
    path = make.video(tmp_path / "clip.mp4", make.footage(3))
    with pytest.raises(Unreadable, match="frame 7"):
        list(read_pictures(str(path), [1, 7], None))


def test_real_videos(shared_data):
    folder = shared_data / "video-files"
    pictures = decode_all(folder / "bikes.mp4", 1, 64, 16)[0]
    assert [p.frame for p in pictures if p.after_cut] == [30, 76, 137, 187, 242]
    for clip in sorted((shared_data / "davis" / "videos").glob("*/*.mp4")):
        assert not any(picture.after_cut for picture in decode_all(clip, 3, side=16)[0]), clip
    pictures, reasons = decode_all(folder / "corrupted.mp4", 10, side=16)
    assert pictures[0].frame == 0
    assert reasons


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_tags_that_are_not_utf8_are_no_obstacle(make, tmp_path, name):
    def tag(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "cafe au lait"

    path = make.video(tmp_path / name, make.footage(5), prepare=tag)
    assert b"cafe au" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe au", b"caf\xe9 au"))
    pictures, reasons = decode_all(path)
    assert (len(pictures), reasons) == (5, [])

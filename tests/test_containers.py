"""Video as cameras write it, and archives as people make them."""

import io
import pickle
import re
import stat
import struct
import tarfile
import zipfile

import av
import numpy as np
import pytest

from fastgait import FastgaitError, UnreadableError, build_cache, read_walks
from fastgait.simulation import Walker
from fastgait.sources.video import video_frames

from .helpers import contents, film, likeness, masks_of, write_files, write_video, zip_of

MATTES = Walker(1).silhouettes(55, (144, 352), height=96)
FRAMES = film(MATTES)


@pytest.fixture(scope="module")
def expected():
    return read_walks(FRAMES)[0]


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.MTS", "mpegts", "libx264"),
        ("a.mp4", "mpegts", "libx264"),
        ("a.mpg", "mpeg", "mpeg2video"),
        ("a.wmv", "asf", "wmv2"),
        ("a.flv", "flv", "flv"),
        ("a.3gp", "3gp", "mpeg4"),
        ("a.h264", "h264", "libx264"),
        ("a.dav", "h264", "libx264"),
        ("recording", "matroska", "mpeg4"),
    ],
)
def test_containers_whatever_their_extension(name, container, codec, expected, tmp_path):
    (walk,) = read_walks(write_video(tmp_path / name, FRAMES, codec=codec, container=container))
    assert likeness(walk, expected) > 0.9 and walk.times[0] < 0.2 and walk.interval == pytest.approx(0.04)


def test_a_title_that_is_not_utf_8(tmp_path):
    path = write_video(tmp_path / "a.avi", FRAMES[:5])
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert len(list(video_frames(path))) == 5


def test_playlists_are_refused(tmp_path):
    write_video(tmp_path / "a.ts", FRAMES)
    text = b"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2,\na.ts\n#EXT-X-ENDLIST\n"
    for name in ("list.m3u8", "list.mp4"):
        with pytest.raises(UnreadableError, match=name):
            read_walks(write_files(tmp_path, {name: text}) / name)


def patched(path, box, offset, *values):
    data = path.read_bytes()
    at = data.rfind(box) + offset
    path.write_bytes(data[:at] + struct.pack(f">{len(values)}i", *values) + data[at + 4 * len(values) :])
    return path


def test_a_clip_trimmed_by_an_edit_list(tmp_path):
    clip = write_video(tmp_path / "a.mp4", np.concatenate([FRAMES] * 3), codec="libx264")
    assert len(read_walks(patched(clip, b"elst", 12, 2200))) == 1


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("across", [1, -1])
@pytest.mark.parametrize("down", [1, -1])
def test_every_display_matrix(transposed, across, down, tmp_path):
    """By ISO 14496-12, the stored point (p, q) is shown at (a p + c q, b p + d q)."""
    a, b, c, d = (0, down, across, 0) if transposed else (across, 0, 0, down)
    stored = np.zeros((3, 32, 64), np.uint8)
    stored[:, :8, 16:24] = 255
    clip = patched(
        write_video(tmp_path / "a.mp4", stored), b"tkhd", 44, a << 16, b << 16, 0, c << 16, d << 16
    )
    shown = next(video_frames(clip)).planes[0]
    place = np.argwhere(shown > 127).mean(axis=0) + 0.5 - np.array(shown.shape) / 2
    assert place.tolist() == [-12 * b - 12 * d, -12 * a - 12 * c]
    assert shown.shape == ((64, 32) if transposed else (32, 64))


def test_an_avi_with_skipped_frames_keeps_its_clock(expected, tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("mpeg4", 50, width=352, height=144, bit_rate=8_000_000)
        for index, image in enumerate(FRAMES):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = 2 * index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert read_walks(tmp_path / "a.avi")[0].period() == pytest.approx(expected.period(), abs=0.03)


def test_a_black_lead_in_and_a_fade(expected, tmp_path):
    fade = np.linspace(0, 1, 15)[:, None, None, None] * film(0 * MATTES[:1])
    frames = np.concatenate([np.zeros_like(FRAMES)] * 4 + [fade.astype(np.uint8), FRAMES])
    (walk,) = read_walks(write_video(tmp_path / "a.mp4", frames))
    assert likeness(walk, expected) > 0.9 and walk.numbers[0] > 235


@pytest.mark.parametrize(
    ("name", "muxing"), [("a.mkv", {}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"})]
)
@pytest.mark.parametrize("share", [0.3, 0.62, 0.85])
def test_a_file_cut_short_is_reported(name, muxing, share, tmp_path, caplog):
    clip = write_video(tmp_path / name, np.concatenate([FRAMES] * 3), muxing=muxing)
    assert len(read_walks(clip)) == 3 and "damaged" not in caplog.text
    clip.write_bytes(clip.read_bytes()[: int(share * clip.stat().st_size)])
    assert len(read_walks(clip)) >= int(3 * share)
    assert re.search(f"WARNING.*{name}.*damaged or cut short", caplog.text)


WALKS = {
    f"{name}/{take}.pkl": pickle.dumps(masks_of(person, take))
    for person, name in enumerate(["Zoë", "李"])
    for take in ("nm-01", "nm-02")
}


def built(root, files):
    summary = build_cache(write_files(root, files), root.with_suffix(".h5"), methods="gei")
    return summary, contents(summary.cache)


def test_zip_names_in_utf_8_without_their_flag(tmp_path):
    packed = zip_of({name.replace("ë", "XX").replace("李", "YYY"): data for name, data in WALKS.items()})
    packed = packed.replace(b"ZoXX/", "Zoë/".encode()).replace(b"YYY/", "李/".encode())
    assert built(tmp_path / "zip", {"all.zip": packed})[1] == built(tmp_path / "plain", WALKS)[1]


def test_sparse_members_and_links(tmp_path):
    out, zipped = io.BytesIO(), io.BytesIO()
    links = {
        "Zoë": ".store/Zoë",
        "李/nm-01.pkl": "../.hop",
        ".hop": ".store/李/nm-01.pkl",
        "李/nm-02.pkl": "../.store/李/nm-02.pkl",
        "loop": ".",
    }
    with tarfile.open(fileobj=out, mode="w") as tar, zipfile.ZipFile(zipped, "w") as archive:
        for name, data in WALKS.items():
            hole = data.index(bytes(600))
            entry = tarfile.TarInfo(f".store/{name}")
            entry.size = len(data) - 600
            entry.pax_headers = {
                "GNU.sparse.map": f"0,{hole},{hole + 600},{entry.size - hole}",
                "GNU.sparse.size": str(len(data)),
            }
            tar.addfile(entry, io.BytesIO(data[:hole] + data[hole + 600 :]))
            archive.writestr(entry.name, data)
        for name, target in links.items():
            entry, link = tarfile.TarInfo(name), zipfile.ZipInfo(name)
            entry.type, entry.linkname, link.external_attr = tarfile.SYMTYPE, target, stat.S_IFLNK << 16
            tar.addfile(entry)
            archive.writestr(link, target)
    plain = built(tmp_path / "plain", WALKS)[1]
    assert built(tmp_path / "tar", {"all.tar": out.getvalue()})[1] == plain
    assert built(tmp_path / "zip", {"all.zip": zipped.getvalue()})[1] == plain


def encrypted():
    data = bytearray(zip_of(WALKS))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"more.zip": encrypted()}, "encrypted. Unpack it"),
        ({"more.7z": b"7z"}, "Unpack it"),
        ({"more.zip.001": b"PK"}, "split archive"),
        ({"more.z01": b"PK", "more.zip": zip_of(WALKS)}, "split archive"),
        ({"ben/walk.heic": bytes(5000)}, ".heic is not a type"),
        ({"ben/walk/1.exr": b"x"}, ".exr is not a type"),
        ({"ben/ben-gei.png": b"x"}, "ready-made GEI"),
    ],
)
def test_what_cannot_be_read_is_named_with_what_to_do(files, advice, tmp_path):
    for _ in ("first run", "after a change"):
        files[f"Zoë/{len(files)}.bin"] = files["licence.bin"] = b"beside real clips, so no loss"
        summary = built(tmp_path / "data", WALKS | files)[0]
        assert summary.sequences == 4 and summary.unreadable
        assert all(advice in cause for _, cause in summary.unreadable)
    with pytest.raises(FastgaitError, match=advice):
        read_walks(tmp_path / "data" / next(iter(files)))

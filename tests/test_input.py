import io
import os
import pickle
import random
import resource
import shutil
import struct
import tarfile
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fastgait import FastgaitError, UnreadableError, build_cache, read_walks, score
from fastgait.sources import archives, limits
from fastgait.sources.pickles import load_pickle

from .helpers import contents, encoded, masks_of, run, scene, tar_of, write_files, zip_of

WALKS = {f"00{person}/{take}/090": masks_of(person, take) for person in (1, 2) for take in ("nm-01", "nm-05")}
WHITE = np.uint8(255)


def frames(encode=lambda mask: encoded(mask * WHITE), name="{:03d}.png"):
    return {
        f"{folder}/{name.format(n)}": encode(mask)
        for folder, masks in WALKS.items()
        for n, mask in enumerate(masks, 1)
    }


FILES = frames()
FIRST = "001/nm-01/090"


def build(root, **options):
    cache = root.parent / f"{root.name}.h5"
    return build_cache(root, cache, methods=["gei", "aei"], **options), contents(cache)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return build(write_files(tmp_path_factory.mktemp("clean") / "data", FILES))[1]


def palette(mask):
    image = Image.fromarray(mask.astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return encoded(image)


def saved(*array, **arrays):
    out = io.BytesIO()
    np.savez_compressed(out, **arrays) if arrays else np.save(out, *array)
    return out.getvalue()


def stacks(encode, extension):
    return {f"{folder}/walk.{extension}": encode(masks) for folder, masks in WALKS.items()}


PARTS = np.repeat(np.uint8([1, 2, 5, 6]), (18, 24, 24, 14))[:, None]
COLOURS = np.uint8([[128, 0, 0], [0, 128, 0], [128, 9, 0], [0] * 3, [0] * 3, [0, 0, 0], [250, 250, 0]])


def prefixed(prefix, files=FILES):
    return {prefix + name: content for name, content in files.items()}


def subject(number):
    return {name: content for name, content in FILES.items() if name.startswith(number)}


CLUTTER = dict.fromkeys(
    [".DS_Store", f"{FIRST}/._001.png", f"{FIRST}/Thumbs.db", f"__MACOSX/{FIRST}/001.png", "notes.txt"], b"x"
)
CLUTTER[f"{FIRST}/001-nm-01-090_gei.png"] = CLUTTER[f"{FIRST}/preview.png"] = encoded(
    scene(9, 9).astype(np.uint8)
)
SAME = {
    "zip of tars": {
        "all.ZIP": zip_of({"B/001.tar.gz": tar_of(subject("001")), "B/002.TGZ": tar_of(subject("002"))})
    },
    "tar of zips": {
        "all.tar.xz": tar_of({"1.zip": zip_of(subject("001")), "2.zip": zip_of(subject("002"))}, "w:xz")
    },
    "shuffled tar": {
        "all.tar": tar_of(dict(random.Random(0).sample(sorted(FILES.items()), len(FILES))), "w")
    },
    "subject named by its archive": {
        f"{n}.tar.gz": tar_of({k[4:]: v for k, v in subject(n).items()}) for n in ("001", "002")
    },
    "windows zip": {"all.zip": zip_of({name.replace("/", "\\"): content for name, content in FILES.items()})},
    "parents": prefixed("a/步态 é/b/"),
    "name not in UTF-8": prefixed(os.fsdecode(b"caf\xe9/")),
    "upper case": {name.upper(): content for name, content in FILES.items()},
    "clutter": FILES | CLUTTER,
    "clutter in an archive": {"all.tgz": tar_of(prefixed("./", FILES | CLUTTER))},
    "unpadded": frames(name="frame{}.png"),
    "numbered in tens": frames(name="{}0.png"),
    "copied inside itself": FILES | prefixed("001/", subject("001")),
    "one folder": {name.replace("/", "-"): content for name, content in FILES.items()},
    "0/1": frames(lambda mask: encoded(mask.astype(np.uint8))),
    "1-bit": frames(encoded),
    "16-bit": frames(lambda mask: encoded(mask * np.uint16(65535))),
    "16-bit 0/1": frames(lambda mask: encoded(mask.astype(np.uint16))),
    "palette": frames(palette),
    "RGB": frames(lambda mask: encoded(np.dstack([mask * WHITE] * 3))),
    "RGB 0/1": frames(lambda mask: encoded(np.dstack([mask.astype(np.uint8)] * 3))),
    "RGBA": frames(lambda mask: encoded(np.dstack([mask * WHITE] * 3 + [mask | WHITE]))),
    "alpha only": frames(lambda mask: encoded(np.dstack([mask & False] * 3 + [mask * WHITE]))),
    "grey and alpha": frames(lambda mask: encoded(np.dstack([mask * WHITE, mask | WHITE]))),
    "BMP": frames(lambda mask: encoded(mask * WHITE, "BMP"), "{}.bmp"),
    "black on white": frames(lambda mask: encoded(~mask * WHITE)),
    "PNG named .jpg": frames(name="{}.jpg"),
    "TIFF": frames(lambda mask: encoded(mask * WHITE, "TIFF", compression="tiff_lzw"), "{}.tif"),
    "float TIFF": frames(lambda mask: encoded(mask * np.float32(1), "TIFF"), "{}.tiff"),
    "PGM": frames(lambda mask: encoded(mask * WHITE, "PPM"), "{}.pgm"),
    "WebP": frames(lambda mask: encoded(mask * WHITE, "WEBP", lossless=True), "{}.webp"),
    "body parts": frames(lambda mask: encoded(mask * PARTS)),
    "body parts up to 255": frames(lambda mask: encoded(mask * np.uint8([0, 1, 60, 0, 0, 120, 255])[PARTS])),
    "coloured parts on red": frames(lambda mask: encoded(COLOURS[mask * PARTS])),
    ".npy for each frame": frames(saved, "{}.npy"),
    ".npy": stacks(saved, "npy"),
    ".npz with poses": stacks(lambda masks: saved(pose=np.ones((12, 17, 3)), a=masks, rate=25), "npz"),
    ".npz of frames": stacks(lambda masks: saved(**{f"arr_{n}": m for n, m in enumerate(masks)}), "npz"),
    "channel first": stacks(lambda masks: saved(masks[:, None] * 1.0), "npy"),
    "logits": stacks(lambda masks: saved(masks * 40.0 - 20), "npy"),
    "pickled list": stacks(lambda masks: pickle.dumps(list(masks)), "pkl"),
    "pickled dict": stacks(
        lambda masks: pickle.dumps({"id": "a", "sils": masks, "rgb": masks[:, 9:]}), "pkl"
    ),
    "pages of a TIFF": stacks(
        lambda masks: encoded(masks[0], "TIFF", save_all=True, append_images=map(Image.fromarray, masks[1:])),
        "tif",
    ),
    "1-bit BMP": frames(lambda mask: encoded(mask, "BMP"), "{}.bmp"),
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_result(variant, clean, tmp_path):
    summary, found = build(write_files(tmp_path / "data", SAME[variant]))
    assert found == clean
    assert not (summary.unreadable or summary.conflict or summary.unlabelled)


def test_frames_are_decoded_independently(tmp_path):
    (walk,) = read_walks(write_files(tmp_path, FILES) / FIRST)
    (last,) = read_walks(write_files(tmp_path, {"last/1.png": FILES[f"{FIRST}/012.png"]}) / "last")
    np.testing.assert_array_equal(walk.silhouettes[-1], last.silhouettes[0])


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_masks_are_close_to_clean(mode, clean, tmp_path):
    files = frames(lambda mask: encoded(Image.fromarray(mask).convert(mode), "JPEG"), "{}.JPG")
    for key, template in build(write_files(tmp_path / "data", files))[1].items():
        assert (
            np.abs(np.frombuffer(template, np.uint8) - np.frombuffer(clean[key], np.uint8).astype(int)).mean()
            < 1
        )


def test_links_are_followed_but_not_in_circles(clean, tmp_path):
    store, root = write_files(tmp_path / "store", FILES), tmp_path / "data"
    root.mkdir()
    (root / "001").symlink_to(store / "001")
    (root / "loop").symlink_to(root)
    shutil.copytree(store / "002", root / "002", copy_function=os.symlink)
    assert build(root)[1] == clean


def test_a_tar_too_large_to_keep_is_read_again(clean, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_KEPT_IN_MEMORY", 2000)
    assert build(write_files(tmp_path / "data", {"all.tgz": tar_of(FILES)}))[1] == clean


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("dtype", ["u1", "?", ">u2", "<f4"])
def test_pickles_of_any_protocol_and_layout(protocol, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for layout in (array, np.asfortranarray(array), array.transpose(1, 0, 2), array[:0]):
        data = pickle.dumps(layout, protocol)
        np.testing.assert_array_equal(load_pickle(data), layout)
    if protocol < 4:
        np.testing.assert_array_equal(
            load_pickle(pickle.dumps(array, protocol).replace(b"numpy._core", b"numpy.core")), array
        )


def test_pickles_run_no_code(tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for value in (
        Makes(),
        np.array([Makes()]),
        np.array([1], object),
        [np.ones(3), 1],
        {"a": 1},
        np.array(["a"]),
    ):
        with pytest.raises(UnreadableError, match="other than one numeric"):
            load_pickle(pickle.dumps(value))
    assert not (tmp_path / "made").exists()


@given(st.integers(0, 200), st.integers(0, 255), st.sampled_from([2, 4, 5]))
def test_a_damaged_pickle_is_an_array_or_a_clear_error(place, value, protocol):
    data = bytearray(pickle.dumps(np.ones((2, 3, 4), np.uint8), protocol))
    data[place % len(data)] = value
    try:
        assert load_pickle(bytes(data)).size <= 24
    except UnreadableError as error:
        assert "pickle" in str(error)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:90], lambda data: flipped(data, 70)])
def test_an_unreadable_frame_is_named_and_skipped(damage, tmp_path):
    bad = f"{FIRST}/005.png"
    root = write_files(tmp_path / "data", FILES | {bad: damage(FILES[bad])})
    for _ in ("first run", "rerun"):
        result = run("build-cache", root, "--cache", tmp_path / "c.h5", "--method", "gei", "--method", "aei")
        assert result.returncode == 3 and bad in result.stderr and "unreadable files: 1" in result.stdout
    with h5py.File(tmp_path / "c.h5") as file:
        assert file["notes"][0]["file"].decode().endswith(bad)
    (root / bad).unlink()
    assert contents(tmp_path / "c.h5") == build(root)[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("003.tar.gz", tar_of(prefixed("x/"))[:-300]),
        ("003.tar.gz", flipped(tar_of(prefixed("x/")), -6)),
        ("003.tar", flipped(tar_of(prefixed("x/"), "w"), 3 * 1024 + 5)),
        ("003.zip", b"not a zip"),
        ("003.tgz", b""),
        ("outer.zip", zip_of({"003.tgz": b"not a tar"})),
        ("outer.tar", tar_of({"003.zip": b"not a zip"}, "w")),
    ],
    ids=range(7),
)
def test_an_unreadable_archive_is_named_and_skipped(name, content, clean, tmp_path):
    summary, found = build(write_files(tmp_path / "data", FILES | {name: content}))
    ((file, _),) = summary.unreadable
    assert found == clean and name in file


def test_two_sources_are_reported_and_never_merged(clean, tmp_path):
    other = {
        f"{FIRST}/090.pkl": pickle.dumps(masks_of(7)),
        **prefixed("copy/", dict(list(FILES.items())[:5])),
    }
    summary, found = build(write_files(tmp_path / "data", FILES | other))
    assert found == clean
    assert [(os.path.relpath(a, tmp_path), os.path.relpath(b, tmp_path)) for a, b in summary.conflict] == [
        (f"data/{FIRST}/090.pkl", f"data/{FIRST}"),
        (f"data/copy/{FIRST}", f"data/{FIRST}"),
    ]


def test_a_probe_with_no_template_is_a_miss(tmp_path):
    root = write_files(tmp_path / "data", FILES | {"001/nm-06/090/1.png": encoded(np.zeros((9, 9), bool))})
    (root / "002/nm-06/090").mkdir(parents=True)
    assert build(root)[0].empty == 2
    (result,) = score(tmp_path / "data.h5", "gei").results
    assert (result.total, result.no_template) == (4, 2) and result.correct <= 2


def huge_png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 40000, 40000, 1, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(5001 * 400))) + chunk(b"IEND", b"")
    )


def claiming(size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo("003/nm-01/090/090.pkl")
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.GNU_FORMAT) + bytes(2048)


def test_input_past_the_limits_is_refused_under_a_memory_and_time_cap(tmp_path):
    nested = zip_of(FILES)
    for _ in range(limits.NESTING):
        nested = zip_of({"inner.zip": nested})
    past = {
        "003/nm-01/090/1.png": huge_png(),
        "004/nm-01/090/090.pkl": pickle.dumps(np.ones((limits.FRAMES + 1, 2, 2), np.uint8)),
        "long.zip": zip_of({f"005/nm-01/090/{n}.png": b"" for n in range(limits.FRAMES + 1)}),
        "nested.zip": nested,
        "vast.tar": claiming(1 << 40),
        "header.tar": claiming(1 << 33, tarfile.GNUTYPE_LONGNAME),
    }
    root = write_files(
        tmp_path / "data", FILES | past | {"006/nm-01/090/090.pkl": b"\x80\x04Nr\xff\xff\xff\x7f."}
    )

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)

    result = run(
        "build-cache",
        root,
        "--cache",
        tmp_path / "c.h5",
        "--method",
        "gei",
        "--jobs",
        2,
        preexec_fn=cap,
        timeout=60,
    )
    assert result.returncode == 3 and "unreadable files: 7" in result.stdout
    for name in past:
        assert any(name in line and "limit" in line for line in result.stderr.splitlines()), name


def test_archive_members_stay_off_the_disk(tmp_path):
    root = write_files(tmp_path / "a" / "data", {"all.tar": tar_of(prefixed("../../"), "w")})
    assert build(root)[0].sequences == 4
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {
        "all.tar",
        "data.h5",
        ".data.h5.lock",
    }


@pytest.mark.parametrize(
    ("dataset", "pattern", "label"),
    [
        ("casia-a", "set/ab{p}/00_{t}/ab-00_1-{n}.png", ("aba", "1", "00")),
        ("casia-c", "00{s}/fn0{t}/{n}.png", ("001", "fn01", "")),
        ("ou-mvlp", "Silhouette_090-0{u}/0000{s}/{n}.png", ("00001", "00", "090")),
        ("ou-mvlp", "0000{s}/0{u}/090/{n}.png", ("00001", "00", "090")),
        ("grew", "test/gallery/0000{s}/4XPn5Z2{t}/{n}.png", ("00001", "4XPn5Z21", "")),
        (
            "gait3d",
            "2D_Silhouettes/000{s}/camid{t}_videoid2/seq0/human_crop_f{n}.png",
            ("0001", "camid1_videoid2/seq0", ""),
        ),
        ("opengait", "more/{p}/walk{t}/side/{n}.png", ("a", "walk1", "side")),
        ("folders", "more/levels/{p}/walk{t}/{n}.png", ("a", "walk1", "")),
    ],
)
def test_layouts_are_recognised_and_scored(dataset, pattern, label, tmp_path):
    files = {}
    for name, content in FILES.items():
        s, t = int(name[2]), 1 + ("nm-05" in name)
        files[
            pattern.format(
                s=s, p=" ab"[s], t=t + (t == 2 and dataset.startswith("casia")), u=t - 1, n=name[-7:-4]
            )
        ] = content
    summary, found = build(write_files(tmp_path / "data", files))
    assert summary.dataset == dataset and min(found)[1:4] == tuple(part.encode() for part in label)
    assert [result.total for result in score(tmp_path / "data.h5", "gei").results] == [2]


@pytest.mark.parametrize(
    "text",
    [
        "path,subject,role\n{0},ana,gallery\n{1},ana,test\n{2},=b/o,gallery\n{3},=b/o,test\n",
        "\ufeffMy walks\r\n\r\nRole; Person ;Path;note\r\nGallery;ana;{0};\r\n;;;\r\n"
        'test;ana ;"{1}";x\r\ngallery;=b/o;{2}\r\ntest;=b/o;./{3}/',
    ],
)
def test_manifests(text, tmp_path):
    write_files(tmp_path, FILES | {"clips.csv": text.format(*WALKS).encode()})
    assert {key[1] for key in build(tmp_path / "clips.csv")[1]} == {b"ana", b"=b/o"}
    assert [(r.probe, r.total) for r in score(tmp_path / "clips.csv.h5", "gei").results] == [("test", 2)]


def test_names_that_look_alike_are_one_person(tmp_path):
    text = "path,subject\n{},Zo\u00eb Li\n{},Zoe\u0308\u00a0Li".format(*WALKS)
    assert build(write_files(tmp_path, FILES | {"clips.csv": text.encode()}) / "clips.csv")[0].subjects == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"a,b\n1,2", "needs a header"),
        (b"path,subject\nnowhere,ana", "line 2.*does not exist"),
        (b"path,subject\n001/nm-01/090,", "line 2.*needs a path and a subject"),
        (b"path,subject\n001,ana", "line 2.*must be one"),
        (b"path,subject\n001/nm-01/090,Doe, Ana", "line 2.*more cells"),
        (b"path,subject\n001/nm-01/090,ana\n001/nm-01/090,bo", "line 3.*line 2"),
        (b"path,subject\n001/nm-01/090,Zo\xeb", "UTF-8"),
    ],
)
def test_bad_manifests_name_the_line_and_the_cause(text, cause, tmp_path):
    with pytest.raises(FastgaitError, match=f"clips.csv.*{cause}"):
        build(write_files(tmp_path, FILES | {"clips.csv": text}) / "clips.csv")


def test_a_users_own_layout_and_protocol(tmp_path):
    own = b'[lab]\nlayouts = ["{take}/{subject}"]\n'
    own += b'[lab.protocols.same-view]\ngallery = ["*1"]\nprobes = {later = ["*5"]}'
    files = {f"data/{name[4:9]}/{name[:3]}/{name[-7:]}": content for name, content in FILES.items()}
    write_files(tmp_path, files | {"own.toml": own})
    assert build(tmp_path / "data", datasets_file=tmp_path / "own.toml")[0].dataset == "lab"
    (tmp_path / "own.toml").unlink()
    assert [(r.probe, r.total) for r in score(tmp_path / "data.h5", "gei").results] == [("later", 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[lab", "not valid TOML"),
        ("[lab]\nlayout = []", "unknown field `layout`"),
        ("[lab]\nlayouts = '{subject}/{take}'", "Expected `array`, got `str` - at `layouts`"),
        ("[lab]\nlayouts = ['{subject}']", "needs {subject} and {take}"),
        ("[casia-b]\npatterns = {take = '('}", "not valid"),
        ("[casia-b.protocols.mine]\nprobes = {}", "missing required field `gallery`"),
        ("lab = 3", "must be a table"),
    ],
)
def test_bad_dataset_files_name_the_cause(text, cause, tmp_path):
    with pytest.raises(FastgaitError, match="own.toml") as raised:
        build(
            write_files(tmp_path / "data", FILES | {"own.toml": text.encode()}),
            datasets_file=tmp_path / "data" / "own.toml",
        )
    assert cause in str(raised.value)

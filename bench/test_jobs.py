"""Whole jobs. Commands are timed as processes, start-up included."""

import shutil
import sys
import tarfile

import numpy as np
import pytest

import fastgait as library
from fastgait.matchers.subspace import default_dimension
from fastgait.methods.registry import METHODS
from fastgait.recognition.recogniser import Recogniser
from fastgait.recognition.samples import Samples
from fastgait.simulation import Walker
from tests.helpers import COMMAND, film, scene, tar_of, write_video

from . import inputs, peer_score
from .processes import CORES, fastgait, peer, run, with_peak_memory

PAPERS = "--method", "gei", "--method", "prw-gei", "--method", "flow"
CLIPS = (10, 16), (10, 2), (60, 2)  # seconds, Mbit/s
PLAIN = ["gei", "geni", "aei", "prw-gei", "mii", "mdi-right", "mdi-left", "mdi-up", "mdi-down"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return inputs.casia_b(tmp_path_factory.mktemp("pickles"))


@pytest.fixture(scope="module")
def raw_root(tmp_path_factory):
    return inputs.casia_b(tmp_path_factory.mktemp("raw"), raw=True)


@pytest.fixture(scope="module")
def cache(root, tmp_path_factory):
    return library.build_cache(root, tmp_path_factory.mktemp("cache") / "all.h5", methods="all").cache


def peers_rates(path):
    names, gei, prw, bins = np.load(path).values()
    people = np.unique([name[:3] for name in names], return_inverse=True)[1]
    gallery = np.array(["nm-01" <= name[4:9] <= "nm-04" for name in names])
    templates = {"gei": gei, "prw-gei": prw} | dict(zip(PLAIN[4:], bins.swapaxes(0, 1), strict=False))
    walks = Samples.of(templates, people)
    for method in PAPERS[1::2]:
        distances = (
            Recogniser(METHODS[method]).fit(walks[gallery]).enrol(walks[gallery]).compare(walks[~gallery])
        )
        yield 100 * np.mean(distances.argmin(axis=1) == people[~gallery])


BUILDS = {
    "fastgait": (*PAPERS, "--jobs", CORES),
    "fastgait --jobs 1": (*PAPERS, "--jobs", 1),
    "fastgait, with robust": ("--jobs", CORES),
    "fastgait, nothing new": (*PAPERS, "--jobs", CORES),
    "OpenCV, SciPy and NumPy": (),
}


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize("contender", BUILDS)
def test_build(race, contender, root, tmp_path):
    job, out = "build-cache of gei, prw-gei and flow", tmp_path / "out.npz"
    if BUILDS[contender]:
        command, again = (
            (*COMMAND, "build-cache", root, "--cache", out, *BUILDS[contender]),
            "nothing new" in contender,
        )
        fresh = None if again else lambda: out.unlink(missing_ok=True)
        (_, peak), notes = race(
            job, contender, lambda: with_peak_memory(*command), rounds=3, warm=again, setup=fresh
        )
        scores = library.score(out)
        rates, notes["MiB"] = [scores.mean(method) for method in PAPERS[1::2]], peak
    else:
        _, notes = race(job, contender, lambda: peer("peer_build", root, out, CORES), rounds=1, warm=False)
        rates = peers_rates(out)
    notes["rank-1"] = "/".join(f"{rate:.1f}" for rate in rates)


@pytest.fixture(scope="module")
def more_raw(raw_root, tmp_path_factory):
    """Each archive seven times, as another subject's. The whole of CASIA-B has 124."""
    folder = tmp_path_factory.mktemp("more")
    for number, path in enumerate(sorted(raw_root.glob("*.tar.gz"))[:3] * 7, 1):
        with tarfile.open(path) as archive:
            files = {
                f"{number:03d}{entry.name[3:]}": archive.extractfile(entry).read()
                for entry in archive
                if entry.isfile()
            }
        (folder / f"{number:03d}.tar.gz").write_bytes(tar_of(files))
    return folder


def race_decoders(race, job, contender, root, threads, out):
    if contender == "fastgait":
        command = "build-cache", root, "--cache", out, "--method", "gei", "--jobs", threads
        race(job, contender, lambda: fastgait(*command), rounds=3, setup=lambda: out.unlink(missing_ok=True))
    else:
        arguments = "peer_decode", contender, root, threads
        race(job, f"decoding alone, {contender}", lambda: peer(*arguments), rounds=3, warm=False)


@pytest.mark.parametrize("contender", ["fastgait", "pillow", "av", "imagecodecs", "kornia"])
@pytest.mark.parametrize("threads", sorted({1, CORES}))
def test_raw_build(race, threads, contender, raw_root, tmp_path):
    job = f"build-cache of gei from PNGs, {threads} core(s)"
    race_decoders(race, job, contender, raw_root, threads, tmp_path / "out.h5")


@pytest.mark.parametrize("contender", ["fastgait", "pillow"])
def test_larger_raw_build(race, contender, more_raw, tmp_path):
    job = "build-cache of gei from 21 archives of PNGs"
    race_decoders(race, job, contender, more_raw, CORES, tmp_path / "out.h5")


@pytest.mark.parametrize("solver", [None, "randomized", "arpack", "full"])
def test_fit_and_score(race, solver, cache):
    gallery, people, probes, truth = peer_score.read(cache, "prw-gei")
    dimension = default_dimension(len(people), people.max() + 1)

    def ours():
        enrolled = Samples.of({"prw-gei": gallery}, people)
        recogniser = Recogniser(METHODS["prw-gei"], "nearest").fit(enrolled).enrol(enrolled)
        return people[recogniser.compare(Samples.of({"prw-gei": probes})).argmin(axis=1)]

    predict = (lambda: peer_score.predict(gallery, people, probes, solver, dimension)) if solver else ours
    predicted, notes = race(
        "PCA, LDA and 1-NN, templates in memory", f"scikit-learn {solver}" if solver else "fastgait", predict
    )
    notes["rank-1"] = f"{100 * np.mean(predicted == truth):.1f}"


@pytest.mark.parametrize("ours", [True, False])
@pytest.mark.parametrize(("method", "plain"), [("prw-gei", 1), ("robust", 5), ("all", 9)])
def test_score(race, method, plain, ours, cache):
    job = f"score --method {method}"
    if ours:
        race(job, "fastgait", lambda: fastgait("score", "--cache", cache, "--method", method), rounds=3)
    else:
        _, people, _, _ = peer_score.read(cache, "gei")
        arguments = cache, "randomized", default_dimension(len(people), people.max() + 1), *PLAIN[:plain]
        race(job, f"scikit-learn, {plain} plain", lambda: peer("peer_score", *arguments), rounds=3)


@pytest.mark.parametrize("sweeping", [False, True])
@pytest.mark.parametrize(("parameter", "method"), [("lambda", "flow"), ("dimension", "prw-gei")])
def test_sweep(race, parameter, method, sweeping, cache):
    call = (lambda: library.sweep(parameter, cache)) if sweeping else (lambda: library.score(cache, method))
    race(f"sweep of {parameter}, in Python", "the sweep" if sweeping else "one score", call)


@pytest.mark.parametrize("ours", [True, False])
def test_help(race, ours):
    command = (*COMMAND, "--help") if ours else (sys.executable, "-c", "import numpy, typer")
    race("--help", "fastgait" if ours else "import numpy, typer", lambda: run(*command), rounds=15)


@pytest.mark.parametrize("compiled", [True, False])
def test_first_run(race, compiled, root, tmp_path):
    def forget():
        (tmp_path / "out.h5").unlink(missing_ok=True)
        if not compiled:
            shutil.rmtree(tmp_path / "kernels", ignore_errors=True)

    def build():
        fastgait(
            "build-cache",
            root / "001.tar.gz",
            "--cache",
            tmp_path / "out.h5",
            NUMBA_CACHE_DIR=str(tmp_path / "kernels"),
        )

    race(
        "build-cache of one subject",
        "later runs" if compiled else "first run",
        build,
        rounds=2,
        warm=compiled,
        setup=forget,
    )


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """H.264 clips at 1080p and 30 fps with a pass every 5 s, and a gallery.

    Grainy ones at 16 Mbit/s are like a phone's. Smooth ones at 2 Mbit/s decode several times faster.
    """
    folder, background = tmp_path_factory.mktemp("clips"), scene(1080, 1920)
    walker = Walker(1).silhouettes(150, (1080, 1920), height=640, frame_rate=30, start=1.1)
    for seconds, megabits in CLIPS:
        passing = film(walker, background, noise=3 * (megabits > 2))
        frames = (frame for _ in range(seconds // 5) for frame in passing)
        options = {"preset": "veryfast", "b": f"{megabits}M"}
        write_video(folder / f"{seconds}-{megabits}.mp4", frames, 30, "libx264", options=options)
    library.Gallery(folder / "gallery.h5").enroll("walker", folder / "10-16.mp4", segmenter="background")
    return folder


@pytest.mark.parametrize("ours", [True, False])
@pytest.mark.parametrize(("seconds", "megabits"), CLIPS)
def test_identify(race, seconds, megabits, ours, clips):
    job, clip = (
        f"identify by background, {seconds} s of 1080p at {megabits} Mbit/s",
        clips / f"{seconds}-{megabits}.mp4",
    )
    if ours:
        command = *COMMAND, "identify", clip, "--gallery", clips / "gallery.h5", "--segmenter", "background"
        (output, peak), notes = race(job, "fastgait", lambda: with_peak_memory(*command), rounds=3)
        notes |= {"MiB": peak, "passes named": output.count(": walker")}
    else:
        race(job, "decoding alone", lambda: peer("peer_decode", "video", clip, CORES), rounds=3)

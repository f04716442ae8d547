"""Each command and public function without a peer, at a usual size and at ten times that.

The inputs are simulated walkers that no setting was chosen on. A ratio near 10 is linear growth.
"""

import pickle
import shutil
import subprocess
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pytest

import fastgait as library
from fastgait.estimators import GaitClassifier, Templates
from fastgait.simulation import TAKES, Walker
from tests.helpers import COMMAND, film, scene, write_files, write_video
from tests.test_web import Client, serving

from .processes import fastgait

PEOPLE, FIRST_PERSON, VIEWS = 20, 5000, (54, 90, 126)


def masks(person, take="nm-01", view=90, frames=50):
    return Walker(FIRST_PERSON + person, take, view).silhouettes(frames, (72, 80 + 2 * frames), height=64)


class Inputs:
    """`scale` times 20 people with 30 walks each, 6 s of 720p video, or 5,500 embeddings."""

    def __init__(self, folder, scale):
        self.folder, self.scale, self.people = folder, scale, range(1, scale * PEOPLE + 1)

    def fresh(self, name):
        path = self.folder / name
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        return path

    def copy(self, path):
        return shutil.copy(path, self.fresh("copy.h5"))

    @cached_property
    def root(self):
        for person in self.people:
            files = {
                f"{person:03d}/{take}/{view:03d}/{view:03d}.pkl": pickle.dumps(masks(person, take, view))
                for take in TAKES
                for view in VIEWS
            }
            write_files(self.folder / "walks", files)
        return self.folder / "walks"

    @cached_property
    def clips(self):
        return sorted(self.root.glob("*/nm-0[1-5]/090"))

    @cached_property
    def cache(self):
        return library.build_cache(self.root, self.folder / "cache.h5", methods=["gei", "anyview"]).cache

    @cached_property
    def scores(self):
        return library.score(self.cache, "gei")

    @cached_property
    def model(self):
        return library.train(self.cache, self.folder / "model.h5")

    @cached_property
    def gallery(self):
        gallery = library.Gallery(self.folder / "gallery.h5")
        for person in self.people:
            clips = [self.root / f"{person:03d}/nm-0{take}/090" for take in (1, 2)]
            gallery.enroll(f"p{person}", clips, force=True)
        return gallery.path

    @cached_property
    def modelled(self):
        path = shutil.copy(self.gallery, self.folder / "modelled.h5")
        library.Gallery(path).enroll("p1", self.root / "001/nm-03/090", model=self.model, force=True)
        return path

    @cached_property
    def newcomer(self):
        return write_files(self.folder, {"new.pkl": pickle.dumps(masks(9999))}) / "new.pkl"

    @cached_property
    def video(self):
        walker = Walker(FIRST_PERSON).silhouettes(150, (720, 1280), height=260, start=1.1)
        passing = film(walker, scene(720, 1280), noise=0)
        frames = (frame for _ in range(self.scale) for frame in passing)
        return write_video(self.folder / "video.ts", frames, 25, "libx264", options={"preset": "ultrafast"})

    @cached_property
    def one_person(self):
        library.Gallery(self.folder / "one.h5").enroll("walker", masks(0))
        return self.folder / "one.h5"

    @cached_property
    def embeddings(self):
        """In the layouts of CASIA-B and GREW."""
        random, count = np.random.default_rng(0), 50 * self.scale
        person, take, view = np.indices((count, len(TAKES), 11)).reshape(3, -1)
        vectors = random.normal(size=(count, 256))[person] + 3 * random.normal(size=(len(person), 256))
        paths = self.folder / "casia-b.npz", self.folder / "grew.npz"
        np.savez(
            paths[0],
            embeddings=np.float32(vectors),
            labels=75 + person,
            types=np.array(TAKES)[take],
            views=18 * view,
        )
        labels, types = np.where(take, person.astype(str), "probe"), np.where(take, "01", "03")
        np.savez(
            paths[1], embeddings=np.float32(vectors), labels=labels, types=types, views=np.arange(len(take))
        )
        return paths

    @cached_property
    def long_walk(self):
        walk = library.normalise_walk(masks(0, frames=100))
        count = 100 * self.scale
        return np.resize(walk.silhouettes, (count, 128, 100)), np.arange(count) / 25, np.arange(count)


def piped(given):
    command = [*COMMAND, "identify", "-", "--gallery", given.one_person, "--segmenter", "background"]
    with given.video.open("rb") as stream:
        subprocess.run(command, stdin=stream, check=True, capture_output=True)


def build(given, *options):
    fastgait("build-cache", given.root, "--cache", given.fresh("out.h5"), *options)


def identify_video(given, *options):
    fastgait("identify", given.video, "--gallery", given.one_person, "--segmenter", "background", *options)


def classify(given):
    rows = Templates("robust").transform(given.clips)
    people = np.array([clip.parts[-3] for clip in given.clips])
    GaitClassifier("robust").fit(rows[::2], people[::2]).predict(rows[1::2])


JOBS = {
    "build-cache --method anyview": lambda g: build(g, "--method", "anyview"),
    "build-cache --method robust": lambda g: build(g, "--method", "robust"),
    "build-cache --method wagg-nixon": lambda g: build(g, "--method", "wagg-nixon", "--view", "090"),
    "build-cache --frames each-cycle": lambda g: build(g, "--method", "gei", "--frames", "each-cycle"),
    "build-cache --as-published": lambda g: build(g, "--as-published", "--view", "090"),
    "simulate": lambda g: fastgait("simulate", "--people", 2 * g.scale, "--out", g.fresh("simulated")),
    "protocol_walks": lambda g: sum(
        len(item.walk) for item in library.protocol_walks(g.root, "same-view").test
    ),
    "export": lambda g: fastgait("export", g.root, "--out", g.fresh("exported")),
    "score --method anyview": lambda g: fastgait("score", "--cache", g.cache, "--method", "anyview"),
    "score --model builtin": lambda g: fastgait("score", "--cache", g.cache, "--model", "builtin"),
    "report": lambda g: fastgait("report", "--cache", g.cache, "--out", g.fresh("r.html")),
    "train": lambda g: fastgait("train", "--cache", g.cache, "--out", g.fresh("trained.h5")),
    "evaluate": lambda g: fastgait("evaluate", g.embeddings[0], "--dataset", "casia-b"),
    "evaluate --against": lambda g: fastgait(
        "evaluate", g.embeddings[0], "--dataset", "casia-b", "--against", g.embeddings[0]
    ),
    "evaluate of three files": lambda g: fastgait(
        "evaluate", *(f"{name}={g.embeddings[0]}" for name in "abc"), "--dataset", "casia-b", "--against", "a"
    ),
    "evaluate --submission": lambda g: fastgait(
        "evaluate", g.embeddings[1], "--dataset", "grew", "--submission", g.fresh("s.csv")
    ),
    "enroll": lambda g: fastgait("enroll", "new", g.newcomer, "--force", "--gallery", g.copy(g.gallery)),
    "enroll, with a model": lambda g: fastgait(
        "enroll", "new", g.newcomer, "--force", "--gallery", g.copy(g.modelled)
    ),
    "identify": lambda g: fastgait("identify", g.newcomer, "--gallery", g.gallery),
    "identify, with a model": lambda g: fastgait("identify", g.newcomer, "--gallery", g.modelled),
    "list NAME": lambda g: fastgait("list", "p1", "--gallery", g.gallery),
    "forget --clip": lambda g: fastgait(
        "forget", "p1", "--clip", g.root / "001/nm-01/090", "--gallery", g.copy(g.gallery)
    ),
    "rename": lambda g: fastgait("rename", "p1", "ana", "--gallery", g.copy(g.gallery)),
    "passes": lambda g: fastgait("passes", *g.clips),
    "passes --sheet": lambda g: fastgait("passes", *g.clips[::5], "--sheet", g.fresh("sheet.png")),
    "reject": lambda g: fastgait("reject", "p1", g.newcomer, "--gallery", g.copy(g.gallery)),
    "Gallery.people": lambda g: library.Gallery(g.gallery).people(),
    "calibrate": lambda g: fastgait("calibrate", "--gallery", g.gallery),
    "measure": lambda g: fastgait("measure", *g.clips),
    "identify VIDEO": identify_video,
    "identify VIDEO --annotate": lambda g: identify_video(g, "--annotate", g.fresh("seen.mp4")),
    "identify -": piped,
    "Gallery.identify of many clips": lambda g: library.Gallery(g.gallery).identify(g.clips),
    "Templates and GaitClassifier": classify,
    "Walk.measures": lambda g: library.Walk(*g.long_walk).measures(),
    "templates of one long walk": lambda g: library.templates(library.Walk(*g.long_walk), "all"),
    "save probes": lambda g: library.save(g.scores, "probes", g.fresh("p.csv")),
    "save distances": lambda g: library.save(g.scores, "distances", g.fresh("d.npz")),
    "save embeddings": lambda g: library.save(g.scores, "embeddings", g.fresh("e.npz")),
    "save cmc": lambda g: library.save(g.scores, "cmc", g.fresh("c.pdf")),
}


@pytest.fixture(scope="module", params=[1, 10])
def given(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    yield Inputs(folder, request.param)
    shutil.rmtree(folder)


@pytest.mark.parametrize("job", JOBS)
def test_size(race, job, given):
    race(job, f"{given.scale} times the usual size", lambda: JOBS[job](given), rounds=1)


@pytest.fixture(scope="module")
def site(given):
    """A server with everyone enrolled, which holds one more pass of each person."""
    with serving(shutil.copy(given.gallery, given.folder / "served.h5"), segmenter="background") as server:
        for person in given.people:
            walk = library.normalise_walk(masks(person + len(given.people) // 2, "nm-05"))
            newest = server.intake.review.add("hall", walk, str(person))["id"]
        yield SimpleNamespace(api=Client(server.address), newest=newest, video=given.video.read_bytes())


def enrol_and_forget(site):
    site.api.enroll("new", [site.newest], force=True)
    site.api("forget", {"name": "new", "clip": site.api("people")["people"][0]["clips"][0]["id"]})


REQUESTS = {
    "GET /api/passes": lambda site: site.api("passes"),
    "GET /api/people": lambda site: site.api("people"),
    "POST /api/enroll and /api/forget": enrol_and_forget,
    "POST /api/clips": lambda site: site.api.upload(site.video),
}


@pytest.mark.parametrize("job", REQUESTS)
def test_request(race, job, given, site):
    race(job, f"{given.scale} times the usual size", lambda: REQUESTS[job](site), rounds=1, warm=False)

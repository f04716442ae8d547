"""The tables of speed.md, from the recorded timings. A ratio is a peer's time over fastgait's."""

from bench.results import Table

PAPERS = "build-cache of gei, prw-gei and flow"
MINUTE = "identify by person, a minute of 1080p, empty half the time"
# The manual's title for each job in bench/, and for its fastest peer.
WHOLE_JOBS = {
    "`build-cache` of `gei`, `prw-gei` and `flow`": (PAPERS, "OpenCV and SciPy"),
    "`export` of 19,499 PNGs": ("export from PNGs", "OpenCV"),
    "`score --method prw-gei`": ("score --method prw-gei", "scikit-learn"),
    "`score` of all 20 methods": ("score --method all", "scikit-learn, on 9"),
    "`evaluate` at CASIA-B's size": ("evaluate, cross-view at the size of casia-b", "PyTorch, rank-1 alone"),
    "`evaluate` at OU-MVLP's": ("evaluate, cross-view at the size of ou-mvlp", "the same"),
    "`gei` from 3 archives of PNGs": ("build-cache of gei from PNGs, 2 core(s)", "Pillow, decoding alone"),
    "`gei` from 21": ("build-cache of gei from 21 archives of PNGs", "the same"),
    "`identify`, a minute of 1080p": (MINUTE, "MediaPipe Pose"),
}
KERNELS = {
    "`poisson_field`, 128x100": ("poisson_field, 128x100 walks", "SciPy's banded solver"),
    "the same, 240x320 and all lit": ("poisson_field, thick", "SciPy or PyAMG"),
    "`optical_flow`, 128x88": ("optical_flow fast, 128x88 walks", "OpenCV DIS"),
    'the same, `"accurate"`': ("optical_flow accurate, 128x88 walks", "OpenCV DeepFlow"),
    "`label_components`, 320x240": ("label_components, 320x240 raw masks", "OpenCV or cc3d"),
    "the same, one 128x100 frame": ("label_components, 1 frame", "the same"),
    "Background model, 480x270": ("background model, 480x270x3", "OpenCV MOG2"),
    "`anyview`, to embeddings": ("a frame, from pretreated silhouettes to embeddings", "GaitBase's shape"),
}
SIZES = {
    "`simulate`, 2 people": "simulate",
    "`protocol_walks`, first epoch": "protocol_walks",
    "`train`": "train",
    "`evaluate`, three files": "evaluate of three files",
    "`enroll`": "enroll",
    "`identify`, one clip": "identify",
    "`Gallery.identify`, five clips a person": "Gallery.identify of many clips",
    "`passes`, the same": "passes",
    "`identify` of video, by `background`": "identify VIDEO",
    "the same with `--annotate`": "identify VIDEO --annotate",
    "`POST /api/clips`": "POST /api/clips",
}


class Timings:
    def __init__(self, table):
        self.seconds, self.notes = {}, {}
        for job, contender, microseconds, notes in table.rows:
            self.seconds.setdefault(job, {})[contender] = microseconds / 1e6
            self.notes.setdefault(job, {})[contender] = notes

    def ours(self, job):
        return next(iter(self.seconds[job].values()))

    def ratio(self, job):
        """Against the fastest peer. Of the decoders, only the one that fastgait uses is a peer."""
        others = ("fastgait", "--annotate", "baseline", "decoding alone")
        peers = [
            seconds
            for name, seconds in self.seconds[job].items()
            if not name.startswith(others) or name.endswith("pillow")
        ]
        return min(peers) / self.ours(job)


def speed_excerpts(recorded):
    timings = Timings(recorded["timings"])
    for name, unit, scale, jobs in (("jobs", "Seconds", 1, WHOLE_JOBS), ("kernels", "µs", 1e6, KERNELS)):
        rows = [
            [title, scale * timings.ours(job), peer, timings.ratio(job)]
            for title, (job, peer) in jobs.items()
        ]
        yield f"speed-of-{name}", Table(["Job", unit, "Peer", "Times as fast"], rows)

    rows = [["`gei`, `prw-gei` and `flow` of 1,240 walks", timings.ours(PAPERS), timings.ratio(PAPERS)]]
    yield "headline-speed", Table(["On two AVX2 cores", "Seconds", "Times as fast as OpenCV and SciPy"], rows)

    rows = []
    for job, seconds in timings.seconds.items():
        if job.startswith("second core, "):
            work, data = job.removeprefix("second core, ").split(" of ", 1)
            share = timings.notes[job]["--jobs 2"]["percent outside the workers"]
            rows.append([f"`{work}`, {data}", f"{seconds['--jobs 1'] / seconds['--jobs 2']:.2f}", share])
    yield "second-core", Table(["Job", "Gain", "Serial share, percent"], rows)

    rows = [
        [
            job.removeprefix("identify by person, "),
            seconds["fastgait"],
            seconds["--annotate"],
            seconds["baseline"],
        ]
        for job, seconds in timings.seconds.items()
        if job.startswith("identify by person, ")
    ]
    yield "speed-of-video", Table(["Seconds for", "`identify`", "With `--annotate`", "Version 0.2.0"], rows)

    rows = [[title, *timings.seconds[job].values()] for title, job in SIZES.items()]
    yield "speed-by-size", Table(["Seconds", "Usual size", "Ten times that"], rows)

    flows = {
        "Fast": ("fast", "fastgait"),
        "DIS": ("fast", "OpenCV DIS medium"),
        "Accurate": ("accurate", "fastgait"),
        "DeepFlow": ("accurate", "OpenCV DeepFlow"),
    }
    notes = [timings.notes[f"optical_flow {quality}, 128x88 walks"][name] for quality, name in flows.values()]
    rows = [[data, *(own[f"error on {data}"] for own in notes)] for data in ("Middlebury", "warped figures")]
    yield "flow-errors", Table(["Endpoint error, pixels", *flows], rows)

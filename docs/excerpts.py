"""The manual's tables that show a part of a recorded one, or join several. They add titles, and no figure."""

from bench.results import Table

from .speed_excerpts import speed_excerpts

CONDITIONS = ["Normal", "Bag", "Coat"]
NAMING = ["Strangers named", "Named from one pass", "Named from up to four"]
# The manual's title for each site that bench/trials.py names.
ONE_CAMERA = {
    "CASIA-B 090": "CASIA-B, side",
    "CASIA-B, the worst view": "CASIA-B, the worst view",
    "CASIA-A 00": "CASIA-A, side",
    "CASIA-A 45": "CASIA-A, oblique",
    "CASIA-A 90": "CASIA-A, head-on",
    "CASIA-C": "CASIA-C, infrared",
    "KTH d1": "KTH, outdoors",
    "KTH d2": "KTH, diagonals",
    "KTH d3": "KTH, in coats",
    "KTH d4": "KTH, indoors",
    "KTH, background d4": "the same by `background`",
    "Weizmann person": "Weizmann",
    "phone": "A phone, three people",
}
CHANGES = {
    "CASIA-B 090, bg, 31 enrolled": "CASIA-B, a bag, 31 enrolled",
    "CASIA-B 090, cl, 31 enrolled": "CASIA-B, a coat, 31 enrolled",
    "CASIA-B 090, tried at 054 to 126": "CASIA-B, up to 36° from 090",
    "CASIA-B 090, tried at the other views": "CASIA-B, further",
    "CASIA-B, blocks of 21 rows": "CASIA-B, blocky 21-pixel masks",
    "KTH, another place": "KTH, another place",
    "KTH, other clothes": "KTH, other clothes",
    "KTH, both": "KTH, both",
    "KTH, a diagonal walk": "KTH, a diagonal walk",
}
GROUPED_AT = "CASIA-B 090", "CASIA-A 00", "CASIA-C", "KTH d4", "KTH d1", "KTH d2"
READINGS = (
    "as published",
    "the box stretched to the full width",
    "the upper half's centroid",
    "U by equation 3",
    "LDA's vectors whitened",
    "each cycle a gallery entry and a probe",
    "*centred on the head*",
)
ROBUST_PARTS = (
    "`robust`",
    "one LDA on the whole body",
    "strips that do not overlap",
    "torso at full weight",
    "GEI in place of edge directions",
    "8 directions in place of 24",
    "legs not centred",
)


def part(table, title, rows, columns):
    """Some `rows` and `columns` of a table. A dict gives each a new title."""
    rows, columns = (names if isinstance(names, dict) else {n: n for n in names} for names in (rows, columns))
    places = [table.header[1:].index(column) for column in columns]
    cells = [[shown, *(table[row][place] for place in places)] for row, shown in rows.items()]
    return Table([title, *columns.values()], cells, table.decimals)


def for_the_readme(recorded):
    ours, papers = recorded["methods"], recorded["published-papers"]
    rows = [
        ["`anyview`, built-in model", *recorded["across-views"]["Built-in"][:3]],
        ["`anyview`, trained on 74 people, on a CPU", *recorded["across-views"]["Trained"][:3]],
        ["GaitGS, the best network that we can confirm", *recorded["published-networks"]["GaitGS"][:3]],
    ]
    yield "headline-across", Table(["Across 11 views, 50 unseen people", *CONDITIONS], rows)

    sources = {"in its paper": papers, "ours as published": recorded["as-published"], "our defaults": ours}
    rows = [
        [f"{method}, {source}", *table[method][:3]]
        for method in ("`prw-gei`", "`flow`")
        for source, table in sources.items()
    ]
    rows.append(["`robust`, tuned on half of them", *ours["`robust`"][:3]])
    yield "headline-side", Table(["From the side, 124 people", *CONDITIONS], rows)

    sites = {
        "KTH d1": "KTH, where they enrolled",
        "KTH, another place": "KTH, in another place",
        "KTH, other clothes": "KTH, in other clothes",
        "the worst": "The worst site and masks tried",
    }
    columns = {"Named from up to four": "Enrolled people named", "Strangers named": "Strangers named"}
    yield "headline-naming", part(recorded["naming"], "Percent of walks", sites, columns)


def for_the_methods(recorded):
    ours, published = recorded["methods"], recorded["as-published"]
    means = {method: mean for method, *_, mean in recorded["published-papers"].rows}
    rows = [[*row, means.get(row[0])] for row in ours.rows if not row[0].startswith(("`mii", "`mdi"))]
    rows += [[f"{m} as published", *published[m], means[m]] for m in ("`gei`", "`prw-gei`", "`flow`")]
    yield "methods-and-papers", Table([*ours.header, "Published mean"], rows)

    columns = {
        "`prw-gei` bg": "`prw-gei` bg",
        "`prw-gei` Mean": "`prw-gei` mean",
        "`flow` Mean": "`flow` mean",
    }
    yield "main-readings", part(recorded["readings"], "Reading", READINGS, columns)

    departures = recorded["departures"]
    columns = {f"{method} Mean": method for method in ("`gei`", "`prw-gei`", "`flow`")}
    yield "mean-departures", part(departures, "Mean, with", [row[0] for row in departures.rows], columns)

    columns = {"063-124: cl": "Four gallery walks", "063-124, one walk: cl": "One gallery walk"}
    yield "main-robust-parts", part(recorded["robust-parts"], "Change", ROBUST_PARTS, columns)

    across = recorded["across-views"]
    rows = [
        [title, *across[title]] for title in ("Built-in", "Trained", "Trained on 12", "`robust`, trained")
    ]
    rows += [row[:-1] for row in recorded["published-networks"].rows]
    yield "across-views-and-networks", Table(across.header, rows)

    casia, kth = recorded["models-on-casia"], recorded["models-on-kth"]
    rows = [row for row in casia.rows + kth.rows if not row[0].startswith(("CASIA-B across", "KTH's"))]
    yield "models-elsewhere", Table(casia.header, rows)


def for_video(recorded):
    naming, grouping = recorded["naming"], recorded["grouping"]
    at_one_camera = part(naming, "At one camera", ONE_CAMERA, NAMING)
    for row in at_one_camera.rows:
        if row[0] == "Weizmann":
            row[2:] = None, None  # it has one clip a person, so it only tests strangers fairly
    yield "naming-at-one-camera", at_one_camera
    yield "naming-after-a-change", part(naming, "After a change", CHANGES, NAMING)
    yield (
        "confidence",
        part(naming, "Site", ["the worst"], {"Wrong at 0.99": "Wrong, of passes at 0.99 or more"}),
    )

    cameras = {camera: ONE_CAMERA[camera] for camera in GROUPED_AT}
    yield "grouping-by-camera", part(grouping, "Camera", cameras, grouping.header[1:])

    columns = {"outlines": "True outlines", "found": "Found", "usable": "Kept"}
    columns |= {"hidden": "With hidden legs", "accepted": "Of those, kept", "wrong": "Wrong masks"}
    yield "rooms-held-out", part(recorded["rooms"], "Scenes", {"all of these, held out": "held out"}, columns)

    views, agree, null, _ = zip(*recorded["cadence"].rows, strict=True)
    yield "cadence-held-out", Table(["View", *views], [["Agree", *agree], ["Null", *null]])


def excerpts(recorded):
    """Each one's name and table."""
    for pages in (for_the_readme, for_the_methods, for_video, speed_excerpts):
        yield from pages(recorded)

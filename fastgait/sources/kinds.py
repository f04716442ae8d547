"""What a file's name says that it holds."""

import re
from collections.abc import Iterable

_KINDS = {
    extension: kind
    for kind, extensions in {
        "frames": "png jpg jpeg bmp tif tiff pgm pbm ppm pnm webp gif",
        "pickle": "pkl pickle npy npz",
        "video": "avi mp4 mov m4v mkv webm mts m2ts ts mpg mpeg vob wmv asf "
        "flv 3gp 3g2 h264 264 h265 265 hevc mjpeg mjpg mxf dv ogv",
        "archive": "zip tar tar.gz tgz tar.bz2 tbz2 tar.xz txz",
        "note": "txt md rst pdf doc docx xls xlsx csv tsv json xml yaml yml "
        "toml ini cfg log db html htm py sh h5",
    }.items()
    for extension in extensions.split()
}
_SPLIT = re.compile(r"z\d\d|\d\d\d|part\d+|(zip|7z|tar|gz|tgz)\.[a-z][a-z]", re.IGNORECASE)
_OTHER_ARCHIVES = "7z", "rar", "zst", "lz4"
_ENERGY_IMAGE = re.compile(r"(^|[-_ ])gei([-_ ]|$)", re.IGNORECASE)
# Words by which data sets name the arrays of one sequence.
_SILHOUETTES = {"sil", "sils", "silhouette", "silhouettes", "mask", "masks"}
_BODY_PARTS = {"par", "pars", "parsing"}
_NOT_MASKS = {
    "pose",
    "poses",
    "skeleton",
    "keypoints",
    "joints",
    "smpl",
    "smpls",
    "ratio",
    "ratios",
    "rgb",
    "rgbs",
    "lidar",
    "heatmap",
    "depth",
    "depths",
}


def split_name(name: str) -> tuple[str, str, str]:
    """A file name's stem, its extension in lower case, and its kind, which is "other" if unknown."""
    stem, dot, extension = name.rpartition(".")
    extension = extension.lower()
    if stem[-4:].lower() == ".tar" and f"tar.{extension}" in _KINDS:
        stem, extension = stem[:-4], f"tar.{extension}"
    if not dot:
        return name, "", "other"
    kind = _KINDS.get(extension, "other")
    return stem, extension, "other" if kind == "frames" and _is_energy_image(stem) else kind


def _is_energy_image(stem: str) -> bool:
    return "gei" in stem.lower() and bool(_ENERGY_IMAGE.search(stem))


def is_clutter(name: str) -> bool:
    """Files and folders that operating systems leave behind."""
    return name.startswith(".") or name in (
        "__MACOSX",
        "@eaDir",
        "$RECYCLE.BIN",
        "System Volume Information",
        "lost+found",
    )


def archive_advice(name: str) -> str:
    """What to do with an archive that cannot be read in place, or "" if the name is not of one."""
    stem, extension, _ = split_name(name)
    inner = split_name(stem)[1]
    numbered = inner in ("zip", "7z", "tar", "tar.gz", "tgz") or extension[:1] == "z"
    if numbered and (
        _SPLIT.fullmatch(extension) or _SPLIT.fullmatch(f"{inner.rpartition('.')[2]}.{extension}")
    ):
        return "one part of a split archive. Join or unpack the parts first, for example with 7-Zip"
    if extension in _OTHER_ARCHIVES:
        return f"{extension} archives are not read. Unpack it, or pack it again as zip or tar"
    return ""


def why_unknown(name: str) -> str:
    stem, extension, _ = split_name(name)
    if _is_energy_image(stem):
        return "its name says that it is a ready-made GEI. Give the silhouette frames"
    return f"{f'.{extension}' if extension else 'this'} is not a type of file that fastgait reads"


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def names_masks(name: str) -> bool:
    return bool(_words(name) & (_SILHOUETTES | _BODY_PARTS))


def best_arrays(names: Iterable[str]) -> list[str]:
    """Of one folder's or one file's arrays, those that hold silhouettes: the aligned ones, if there are any.

    Names that say nothing are all kept, as each is then a clip of its own.
    """

    def merit(name: str) -> int:
        words = _words(name)
        if words & _SILHOUETTES and "lidar" not in words:
            best = 6 if "aligned" in words else 4
            return best - 1 if "sync" in words else best
        if words & _BODY_PARTS:
            return 1
        return 0 if words & _NOT_MASKS else 2

    merits = {name: merit(name) for name in names}
    best = max(merits.values(), default=0)
    return [name for name, value in merits.items() if value in (best, 2)]

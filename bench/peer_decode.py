"""Only read and decode: python -m bench.peer_decode (DECODER | video) PATH THREADS"""

import io
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def with_pillow(images):
    """The decoder that fastgait uses."""
    import numpy as np
    from PIL import Image

    for image in images:
        np.asarray(Image.open(io.BytesIO(image)))


def with_av(images):
    import av

    decoder = av.CodecContext.create("png", "r")
    decoder.thread_count = 1
    for image in images:
        packet = av.Packet(image)
        packet.is_keyframe = True
        decoder.decode(packet)[0].to_ndarray()


def with_imagecodecs(images):
    from imagecodecs import png_decode

    for image in images:
        png_decode(image)


def with_kornia(images):
    """Fastest by far, but it must be told the pixel format, and cannot read 1-bit or palette images."""
    from kornia_rs.image import Image

    for image in images:
        Image.decode(image, "L")


DECODERS = {"pillow": with_pillow, "av": with_av, "imagecodecs": with_imagecodecs, "kornia": with_kornia}


def decode_archive(path):
    with tarfile.open(path) as archive:
        images = [archive.extractfile(entry).read() for entry in archive if entry.name.endswith(".png")]
    return [images[start : start + 100] for start in range(0, len(images), 100)]


def decode_video(path):
    import av

    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


if __name__ == "__main__":
    library, root, threads = sys.argv[1], sys.argv[2], int(sys.argv[3])
    if library == "video":
        decode_video(root)
    else:
        sys.setswitchinterval(1e-4)
        batches = (batch for path in sorted(Path(root).glob("*.tar.gz")) for batch in decode_archive(path))
        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if threads > 1 else map)(DECODERS[library], batches))

"""Leave LiteRT out of an install on the Pythons that it has no wheel for, and that no marker can name."""

from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging import tags


class WithoutLiteRT(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        supported = list(tags.sys_tags())
        musl = any(tag.platform.startswith("musllinux") for tag in supported)
        free_threaded = supported[0].abi.endswith("t")
        if musl or free_threaded:
            metadata["dependencies"] = [
                line for line in metadata["dependencies"] if not line.startswith("ai-edge-litert")
            ]

"""What ComfyUI loads from a clone in its `custom_nodes`. The package itself is in `src`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "src"))
if __name__ == "crispdepth":  # Python was started beside the clone, and took it for the package
    del sys.modules[__name__]
    __import__(__name__)
else:
    from crispdepth.comfyui import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS

    __all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS"]

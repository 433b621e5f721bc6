"""What a compiled file tells the loader."""

import subprocess
import sys
from pathlib import Path


def relative_library_folders(binary):
    """The entries of its RPATH or RUNPATH that depend on the current folder. An empty one means that folder."""
    path = subprocess.check_output([Path(sys.prefix) / "bin/patchelf", "--print-rpath", binary], text=True).strip()
    return [entry for entry in path.split(":") if path and not entry.startswith(("/", "$ORIGIN"))]

"""Takes BUILD, and then `archive`, `npm`, `wheel FOLDER` or `install PREFIX`. Prints what it made."""

import sys
from pathlib import Path

from package import archive, npm, wheel
from package.build import Build

MAKERS = {"archive": archive.make, "install": archive.install, "npm": npm.make, "wheel": wheel.make}

folder, kind, *destination = sys.argv[1:]
build = Build(Path(folder).resolve())
print(MAKERS[kind](build, Path(destination[0]).expanduser() if destination else build.folder))

"""The licence of everything that a package holds."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from package.build import ROOT, Build

ENVIRONMENT = Path(sys.prefix)
# No library file gives these away. From botocore come the endpoint rules.
COMPILED_IN = ("asio", "botocore", "cli11", "nlohmann_json")
CHANGES = """\
The libraries listed in THIRD-PARTY are the builds of conda-forge or of Debian, where the source of each version can be
had. Their code is unchanged. Tailrace has stripped them, renamed their files and symbols, and replaced the folder that
they were installed in. tools/package in its source does that, and can do it to another build of any of them.
"""


def conda_packages(prefix: Path) -> dict[str, Any]:
    records = (json.loads(record.read_text()) for record in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record | {"prefix": prefix} for record in records}


def texts_of(package: Any) -> list[Path]:
    unpacked = Path(package["extracted_package_dir"]) / "info/licenses"
    texts = [path for path in unpacked.rglob("*") if path.is_file()]
    texts = texts or [package["prefix"] / name for name in package["files"] if name.startswith("share/licenses/")]
    if not texts:
        raise SystemExit(f"found no licence of {package['name']} in {unpacked}: has the package cache been cleaned?")
    return texts


def owner_of(library: Path, packages: list[Any]) -> Any:
    for package in packages:
        if (
            library.is_relative_to(package["prefix"])
            and str(library.relative_to(package["prefix"])) in package["files"]
        ):
            return package
    return None


def add_missing_texts(tools: dict[str, Any], folder: Path) -> None:
    """These packages only point to their licences. Readline's is the same GPL as GCC's."""
    (gpl,) = texts_of(tools["readline"])
    shutil.copy(gpl, folder / "libstdcxx/GPL-3")
    header = (ENVIRONMENT / "include/pugixml.hpp").read_text()
    (folder / "pugixml/LICENSE").write_text(header[header.rindex("/**") :])


def copy_licences(build: Build, libraries: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    tools = conda_packages(ENVIRONMENT)
    packages = {name: tools[name] for name in COMPILED_IN}
    installed = [package for prefix in build.prefixes for package in conda_packages(prefix.resolve()).values()]
    lines = set()
    for library in map(Path.resolve, libraries):
        # tools/setup-aarch64 gathers these for what it takes from Debian.
        gathered = [up / "share/licenses" for up in library.parents[:3] if (up / "share/licenses/THIRD-PARTY").exists()]
        if owner := owner_of(library, installed):
            packages[owner["name"]] = owner
        elif gathered:
            shutil.copytree(gathered[0], folder, dirs_exist_ok=True)
            lines.update((folder / "THIRD-PARTY").read_text().splitlines())
        else:
            raise SystemExit(f"no package owns {library}")
    for name, package in packages.items():
        lines.add(f"{name} {package['version']}: {package['license']}")
        (folder / name).mkdir()
        for number, text in enumerate(texts_of(package)):
            shutil.copy(text, folder / name / (f"{number}-{text.name}" if number else text.name))
    add_missing_texts(tools, folder)
    (folder / "THIRD-PARTY").write_text("".join(f"{line}\n" for line in sorted(lines)))
    (folder / "CHANGES").write_text(CHANGES)

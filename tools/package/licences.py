"""The licence of everything that a package holds."""

import json
import shutil
import sys
from pathlib import Path

from package.build import ROOT, Build

# No library file gives these away. From botocore come the endpoint rules.
COMPILED_IN = {"asio", "botocore", "cli11", "nlohmann_json"}


def copy_from_conda(prefix: Path, names: set[str], unclaimed: set[Path], folder: Path) -> list[str]:
    """For the packages of those names, and those that own one of `unclaimed`, which is then removed from it."""
    lines = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        files = {prefix / name for name in package["files"]}
        if package["name"] not in names and unclaimed.isdisjoint(files):
            continue
        unclaimed -= files
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package["extracted_package_dir"]) / "info/licenses"
        if texts.exists():
            shutil.copytree(texts, folder / package["name"])
            continue
        installed = [name for name in package["files"] if name.startswith("share/licenses/")]
        if not installed:
            raise SystemExit(
                f"found no licence text for {package['name']} in {texts}: has the package cache been cleaned?"
            )
        (folder / package["name"]).mkdir()
        for name in installed:
            shutil.copy(prefix / name, folder / package["name"])
    return lines


def copy_licences(build: Build, libraries: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    unclaimed = {library.resolve() for library in libraries}
    lines = copy_from_conda(Path(sys.prefix), COMPILED_IN, set(), folder)
    for prefix in map(Path.resolve, build.prefixes):
        lines += copy_from_conda(prefix, set(), unclaimed, folder)
        # tools/setup-aarch64 gathers these for what it takes from Debian.
        if (listed := prefix / "share/licenses/THIRD-PARTY").exists():
            shutil.copytree(listed.parent, folder, dirs_exist_ok=True)
            lines += listed.read_text().splitlines(keepends=True)
            unclaimed = {library for library in unclaimed if not library.is_relative_to(prefix)}
    if unclaimed:
        raise SystemExit(f"no package owns {sorted(unclaimed)}")
    (folder / "THIRD-PARTY").write_text("".join(sorted(lines)))

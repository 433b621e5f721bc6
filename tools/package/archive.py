"""The relocatable archive: the program, the C++ library, their libraries, the manual and the licences."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import reference
from package.build import ROOT, Build, check_size
from package.bundle import bundle_for_cxx
from package.licences import copy_licences

MOST_BYTES = 20_000_000
GENERATED = {
    "share/man/man1/tailrace.1": reference.man_page,
    "share/bash-completion/completions/tailrace": reference.bash,
    "share/zsh/site-functions/_tailrace": reference.zsh,
    "share/fish/vendor_completions.d/tailrace.fish": reference.fish,
}


def assemble(build: Build, top: Path) -> None:
    install_headers = ["cmake", "--install", str(build.folder), "--prefix", str(top)]
    subprocess.run(install_headers, env=os.environ | {"DESTDIR": ""}, check=True, stdout=subprocess.DEVNULL)
    copy_licences(build, bundle_for_cxx(build, top), top / "share/licenses/tailrace")
    commands = reference.commands_of(*build.emulator, top / "bin/tailrace")
    for name, generate in GENERATED.items():
        (top / name).parent.mkdir(parents=True)
        (top / name).write_text("".join(f"{line}\n" for line in generate(commands)))
    shutil.copytree(ROOT / "docs", top / "share/doc/tailrace/docs")
    shutil.copytree(
        ROOT / "examples", top / "share/doc/tailrace/examples", ignore=shutil.ignore_patterns("__pycache__")
    )
    for page in ("README.md", "CHANGELOG.md"):
        shutil.copy(ROOT / page, top / "share/doc/tailrace")


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="root", gname="root", deep=False)


def make(build: Build, destination: Path) -> Path:
    name = f"tailrace-{build.version}-linux-{build.machine}"
    archive = destination / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        assemble(build, Path(folder) / name)
        tar.add(Path(folder) / name, name, filter=owned_by_root)
    return check_size(archive, MOST_BYTES)


def install(build: Build, prefix: Path) -> Path:
    """Puts what the archive holds under the prefix, or where DESTDIR stages that."""
    prefix = Path(os.environ.get("DESTDIR", "") + str(prefix.absolute()))
    with tempfile.TemporaryDirectory() as folder:
        assemble(build, Path(folder))
        for source in Path(folder).rglob("*"):
            target = prefix / source.relative_to(folder)
            if not source.is_dir():
                target.parent.mkdir(parents=True, exist_ok=True)
                # To write over a library would crash the programs that have it loaded.
                target.unlink(missing_ok=True)
                shutil.copy(source, target, follow_symlinks=False)
    return prefix

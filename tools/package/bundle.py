"""Copies our binaries together with the libraries that they need, and makes those libraries private.

The loader has one namespace for the whole process. If a user's program has another OpenSSL, libcurl or AWS library,
each side's calls could reach the other's copy, whatever the files are called. So our copies get a prefix on their
file names and on every symbol. Linking them statically would do the same, but conda-forge has no static builds of most.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from package import elf
from package.build import Build

OLDEST_GLIBC = 28
CXX_RUNTIME = "libstdc++.so.6"
# glibc loads the unwinder by this name to end a thread, and a process must not have two.
UNWINDER = "libgcc_s.so.1"


def bundle_sealed(build: Build, binaries: dict[Path, Path], folder: Path) -> list[Path]:
    """For where no C++ object passes between us and other code: even libtailrace and libstdc++ become private. They
    have other names than in the archive, so that one process can load both.

    Copies each of `binaries` to its place, and their libraries to `folder`. Returns the third parties' originals.
    """
    libraries = libraries_needed(build, binaries)
    del libraries[UNWINDER]  # Every system with Python or Node has it.
    names = {name: name.replace("lib", "libtailrace-sealed-", 1) for name in libraries}
    places = binaries | {libraries[name]: folder / names[name] for name in names}
    copy_binaries(build, places, names, renamed(libraries.values(), "tailrace_sealed_"), [folder])
    for binary in places.values():
        elf.rename_cxx_runtime_versions(binary)
    return third_parties(build, libraries)


def bundle_for_cxx(build: Build, top: Path) -> list[Path]:
    """Copies the program to `top/bin`, libtailrace to `top/lib`, and the rest to `top/lib/tailrace`.

    A user's program passes strings and exceptions to and fro, so both sides must use one C++ runtime. Our libstdc++
    therefore keeps its symbols' names, and is searched after the system's. It only adds what an older one lacks.
    """
    program, library, private = top / "bin/tailrace", top / "lib" / build.library.name, top / "lib/tailrace"
    libraries = libraries_needed(build, [build.program])
    del libraries[build.library.name]
    names = {name: name if name == UNWINDER else name.replace("lib", "libtailrace-", 1) for name in libraries}
    places = {build.program: program, build.library: library} | {
        libraries[name]: private / names[name] for name in names
    }
    standard = elf.symbols_defined_by(libraries[CXX_RUNTIME]) | elf.symbols_defined_by(libraries[UNWINDER])
    symbols = {old: new for old, new in renamed(libraries.values(), "tailrace_").items() if old not in standard}
    copy_binaries(build, places, names, symbols, [library.parent, private])

    # If ours were loaded without the system's, as by a program in C, it would break the streams of every C++ library
    # that came later. Only our own program does without the system's: it finds ours under that name.
    elf.patch(library, "--add-needed", CXX_RUNTIME)
    (private / "program").mkdir()
    (private / "program" / CXX_RUNTIME).symlink_to(f"../{names[CXX_RUNTIME]}")
    set_search_path(program, [library.parent, private, private / "program"])
    return third_parties(build, libraries)


def libraries_needed(build: Build, binaries: Iterable[Path]) -> dict[str, Path]:
    """By the name that they are asked for by, with all that they need in turn."""
    found: dict[str, Path] = {}
    unread = list(binaries)
    while unread:
        for name in elf.needed_by(unread.pop()):
            if name not in found and (path := build.find_library(name)):
                found[name] = path
                unread.append(path)
    return found


def third_parties(build: Build, libraries: dict[str, Path]) -> list[Path]:
    return [path for path in libraries.values() if not path.is_relative_to(build.folder)]


def renamed(libraries: Iterable[Path], prefix: str) -> dict[str, str]:
    return {symbol: prefix + symbol for library in libraries for symbol in elf.symbols_defined_by(library)}


def set_search_path(binary: Path, folders: list[Path]) -> None:
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, and also serves the libraries that it loads.
    path = ":".join(f"$ORIGIN/{os.path.relpath(folder, binary.parent)}" for folder in folders)
    elf.patch(binary, "--force-rpath", "--set-rpath", path)


def copy_binaries(
    build: Build, places: dict[Path, Path], file_names: dict[str, str], symbols: dict[str, str], folders: list[Path]
) -> None:
    """Renames what each defines and what it asks for. The last of `folders` holds the libraries that are renamed."""
    with tempfile.NamedTemporaryFile("w") as symbol_file:
        symbol_file.writelines(f"{old} {new}\n" for old, new in symbols.items())
        symbol_file.flush()
        for source, target in places.items():
            if elf.glibc_needed_by(source) > OLDEST_GLIBC:
                raise SystemExit(f"{source} needs a glibc after 2.{OLDEST_GLIBC}")
            target.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([build.strip, "--strip-unneeded", "-o", target, source], check=True)
            target.chmod(0o755)
            elf.forget_folder(target, build.toolchain)
            is_renamed = target.parent == folders[-1]
            set_search_path(target, [target.parent] if is_renamed else folders)
            elf.patch(target, "--rename-dynamic-symbols", symbol_file.name)
            for name in file_names.keys() & elf.needed_by(target):
                elf.patch(target, "--replace-needed", name, file_names[name])
            if is_renamed:
                elf.patch(target, "--set-soname", target.name)

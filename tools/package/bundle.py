"""Copies our binaries together with the libraries that they need, and makes those libraries private.

The loader has one namespace for the whole process. If a user's program has another OpenSSL, libcurl or AWS library,
each side's calls could reach the other's copy, whatever the files are called. So our copies get a prefix on their
file names and on every symbol. Linking them statically would do the same, but conda-forge has no static builds of most.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path

from elftools.elf.elffile import ELFFile

from package.build import Build

CXX_RUNTIME = "libstdc++.so.6"
# glibc loads the unwinder by this name to end a thread, and a process must not have two.
UNWINDER = "libgcc_s.so.1"


class CxxRuntime(Enum):
    # For a C++ program, which passes strings and exceptions to and fro. Our libstdc++ keeps its symbols' names, and the
    # loader looks in the program's own first. So there is one runtime, and ours only adds what an older one lacks.
    SHARED = auto()
    # For Python, where no C++ object crosses over, and other packages load their own in any order.
    PRIVATE = auto()


def needed_by(binary: Path) -> list[str]:
    return subprocess.check_output(["patchelf", "--print-needed", binary], text=True).split()


def symbols_defined_by(library: Path) -> set[str]:
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        # The absolute ones are the names of symbol versions.
        return {symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")}


def libraries_needed(build: Build, binaries: Iterable[Path]) -> dict[str, Path]:
    """By the name that they are asked for by, with all that they need in turn."""
    found: dict[str, Path] = {}
    unread = list(binaries)
    while unread:
        for name in needed_by(unread.pop()):
            if name not in found and (path := build.find_library(name)):
                found[name] = path
                unread.append(path)
    return found


def private_name(name: str) -> str:
    return name if name == UNWINDER else name.replace("lib", "libtailrace-", 1)


def forget_prefixes(binary: Path, prefixes: list[Path]) -> None:
    """OpenSSL and others have the folder that they were installed in compiled in, and load settings and plug-ins from
    there. On a user's machine, anyone might be able to create that folder."""
    content = binary.read_bytes()
    for prefix in map(os.fsencode, prefixes):
        content = content.replace(prefix, b"/nonexistent".ljust(len(prefix), b"/")[: len(prefix)])
    binary.write_bytes(content)


def rename_runtime_versions(binary: Path) -> None:
    """auditwheel goes by these names alone, and would take the wheel for one that needs a new system libstdc++. The new
    names have the same length and the same ELF hash, so nothing else in the file changes."""
    binary.write_bytes(binary.read_bytes().replace(b"GLIBCXX_3.4", b"GLIBDHX_3.4").replace(b"CXXABI_", b"DHXABI_"))


def bundle(build: Build, ours: dict[Path, Path], library: Path, private: Path, runtime: CxxRuntime) -> list[Path]:
    """Copies each of `ours` to its place, libtailrace to the folder `library`, and the rest to the folder `private`.

    Returns the originals of the third-party libraries that it took.
    """
    others = libraries_needed(build, ours)
    del others[build.library.name]
    if runtime == CxxRuntime.PRIVATE:
        del others[UNWINDER]  # Every manylinux system has it.

    unchanged = [UNWINDER, CXX_RUNTIME] if runtime == CxxRuntime.SHARED else []
    symbols = {name: symbols_defined_by(path) for name, path in others.items()}
    renamed = set[str]().union(*symbols.values()).difference(*(symbols[name] for name in unchanged))

    places = {**ours, build.library: library / build.library.name}
    places |= {path: private / private_name(name) for name, path in others.items()}
    with tempfile.NamedTemporaryFile("w") as new_names:
        new_names.writelines(f"{symbol} tailrace_{symbol}\n" for symbol in renamed)
        new_names.flush()
        for source, target in places.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([build.strip, "--strip-unneeded", "-o", target, source], check=True)
            target.chmod(0o755)
            forget_prefixes(target, build.prefixes)
            if runtime == CxxRuntime.PRIVATE:
                rename_runtime_versions(target)
            folders = dict.fromkeys([private] if target.parent == private else [library, private])
            search_path = ":".join(f"$ORIGIN/{os.path.relpath(folder, target.parent)}" for folder in folders)
            # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
            edits = [["--force-rpath", "--set-rpath", search_path], ["--rename-dynamic-symbols", new_names.name]]
            edits += [["--replace-needed", name, private_name(name)] for name in needed_by(target) if name in others]
            if source in others.values():
                edits.append(["--set-soname", target.name])
            for edit in edits:
                subprocess.run(["patchelf", *edit, target], check=True)
    return [path for path in others.values() if not path.is_relative_to(build.folder)]

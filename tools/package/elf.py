"""Reads and edits one shared library or program, of any processor."""

import re
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile

NOWHERE = b"/nonexistent"


def patch(binary: Path, *edit: str | Path) -> None:
    subprocess.run(["patchelf", *edit, binary], check=True)


def needed_by(binary: Path) -> list[str]:
    return subprocess.check_output(["patchelf", "--print-needed", binary], text=True).split()


def symbols_defined_by(library: Path) -> set[str]:
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        # The absolute ones are the names of symbol versions.
        return {symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")}


def glibc_needed_by(binary: Path) -> int:
    """The minor version."""
    needs = subprocess.check_output(["readelf", "--version-info", binary], text=True).partition("Version needs")[2]
    return max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs)), default=0)


def forget_folder(binary: Path, folder: Path) -> None:
    """OpenSSL and others have the folder that they were installed in compiled in, and load settings and plug-ins from
    there. On a user's machine, anyone might be able to create that folder."""
    old = bytes(folder)
    if len(old) < len(NOWHERE):
        raise SystemExit(f"{folder} is too short to be replaced in a binary: choose a longer TAILRACE_CACHE")
    binary.write_bytes(binary.read_bytes().replace(old, NOWHERE.ljust(len(old), b"/")))


def rename_cxx_runtime_versions(binary: Path) -> None:
    """auditwheel goes by these names alone, and would take a wheel with its own libstdc++ for one that needs a new
    one from the system. The new names have the same length and the same ELF hash, so nothing else has to change."""
    binary.write_bytes(binary.read_bytes().replace(b"GLIBCXX_3.4", b"GLIBDHX_3.4").replace(b"CXXABI_", b"DHXABI_"))

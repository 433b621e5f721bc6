"""What a compiled file tells the loader."""

import re
import subprocess
import sys
from pathlib import Path


def relative_library_folders(binary):
    """The entries of its RPATH or RUNPATH that depend on the current folder. An empty one means that folder."""
    path = subprocess.check_output([Path(sys.prefix) / "bin/patchelf", "--print-rpath", binary], text=True).strip()
    return [entry for entry in path.split(":") if path and not entry.startswith(("/", "$ORIGIN"))]


def binaries_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if path.read_bytes()[:4] == b"\x7fELF"]


def dynamic_symbols(binary):
    """Rows of readelf's table, which it prints for any processor."""
    table = subprocess.check_output(["readelf", "--wide", "--dyn-syms", binary], text=True)
    return re.findall(r"^ *\d+: \w+ +\w+ \w+ +(\w+) +\w+(?: \[.*\])? +(\w+) ([^@\s]+)(\S*)", table, re.MULTILINE)


def exported_symbols(binary):
    rows = dynamic_symbols(binary)
    return {name for binding, section, name, _ in rows if binding != "LOCAL" and section not in ("UND", "ABS")}


def newest_glibc(folder):
    """The minor version."""
    versions = "".join(row[3] for binary in binaries_in(folder) for row in dynamic_symbols(binary))
    return max(map(int, re.findall(r"@GLIBC_2\.(\d+)", versions)))

"""Commands as a user would run them, who has the system's tools and neither our environment nor the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.aws.environment import Aws

ROOT = Path(__file__).parents[3]
SYSTEM_PATH = "/usr/bin:/bin"
HIDE = 'for folder in "$1" "$2"; do mount -t tmpfs none "$folder" || exit; done; cd /; shift 2; exec "$@"'


def cannot_test(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def system_tool(name):
    return shutil.which(name, path=SYSTEM_PATH) or cannot_test(f"the system has no {name}")


def hidden(*command):
    """The command in a mount namespace of its own, where those two folders are empty."""
    unshare = [system_tool("unshare"), "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        cannot_test("this system allows no mount namespace")
    return [str(word) for word in (*unshare, "sh", "-c", HIDE, "-", sys.prefix, ROOT, *command)]


def environment_of(aws, **changes):
    return aws.environment(**{"PATH": SYSTEM_PATH} | changes)


def run_hidden(*command, aws=None, code=0, **variables):
    """Returns its stdout."""
    environment = environment_of(aws or Aws(), **variables)
    result = subprocess.run(hidden(*command), env=environment, text=True, capture_output=True, timeout=900)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout


def make_virtual_environment(folder):
    """Returns its folder of programs."""
    run_hidden(system_tool("python3"), "-m", "venv", folder)
    return folder / "bin"


def run_system_tests(programs, folder, *selection):
    """Has those tests take other commands for the build's programs, by name. Returns the names of those that ran."""
    ran = folder / "ran"
    (folder / "bin").mkdir()
    for name, command in programs.items():
        script = f'#!/bin/sh\necho {name} >>{shlex.quote(str(ran))}\nexec {shlex.join(map(str, command))} "$@"\n'
        (folder / "bin" / name).write_text(script)
        (folder / "bin" / name).chmod(0o755)
    environment = os.environ | {"TAILRACE_BUILD": str(folder)}
    subprocess.run([sys.executable, "-m", "pytest", "-q", *selection], cwd=ROOT, env=environment, check=True)
    return set(ran.read_text().split())

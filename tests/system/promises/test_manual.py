"""The manual says what the program does."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness.base.processes import PROGRAM

ROOT = Path(__file__).parents[3]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_settings_page_is_the_programs(tailrace):
    assert (ROOT / "docs/settings.md").read_bytes() == tailrace.run("settings").stdout, "run `make docs`"


def test_the_command_reference_is_the_programs():
    made = subprocess.check_output([sys.executable, ROOT / "tools/reference.py", PROGRAM])
    assert (ROOT / "docs/command-reference.md").read_bytes() == made, "run `make docs`"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_each_piece_of_cpp_is_from_an_example():
    examples = ["".join(path.read_text().split()) for path in ROOT.glob("examples/*.cpp")]
    pieces = [piece for page in PAGES for piece in blocks(page, "cpp")]
    assert pieces
    for piece in pieces:
        assert any("".join(piece.split()) in example for example in examples), piece


def test_each_command_line_uses_commands_and_flags_that_exist(tailrace):
    program = json.loads(tailrace.run("--describe-commands").stdout)
    scripts = "".join(script for page in PAGES for script in blocks(page, "sh")).replace("\\\n", "")
    lines = re.findall(r"(?:^|[|&] )tailrace ([^|>\n]*)", scripts, re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        words, command = shlex.split(line, comments=True), program
        while command["commands"]:
            command = {each["name"]: each for each in command["commands"]}[words.pop(0)]
        used = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert used <= {option["name"] for option in command["options"]}, line


def test_the_readmes_tour_runs_in_the_playground(aws, tmp_path):
    (tour,) = (script for script in blocks(ROOT / "README.md", "sh") if "tailrace produce" in script)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = aws.environment(PYTHONPATH=ROOT / "tests", TAILRACE_BUILD=PROGRAM.parents[1])
    command = [sys.executable, ROOT / "tools/playground.py"]
    result = subprocess.run(
        command, input=f"set -e\n{tour}", cwd=tmp_path, env=environment, text=True, capture_output=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert [result.stdout.splitlines().count(str(order)) for order in range(1, 6)] == [2] * 5


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_each_line_of_python_in_its_manual_is_from_an_example():
    lines = {line.strip() for path in ROOT.glob("examples/python/*.py") for line in path.read_text().splitlines()}
    pieces = [
        piece for page in ("README.md", "docs/python.md", "docs/producer.md") for piece in blocks(ROOT / page, "python")
    ]
    assert pieces
    assert {line.strip() for piece in pieces for line in piece.splitlines()} <= lines

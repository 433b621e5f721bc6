"""The program in a real terminal: a tmux server of its own, on a private socket."""

import subprocess
import tempfile

from harness.base.processes import PROGRAM
from harness.base.waiting import wait_for


class Terminal:
    """Runs while its context is open. After the program, the terminal shows `exit CODE`."""

    def __init__(self, aws, *arguments, columns=80, rows=24):
        self.folder = tempfile.TemporaryDirectory(prefix="tailrace-tmux-")
        self.environment = aws.environment(SHELL="/bin/sh")
        script = '"$@"; echo "exit $?"; exec cat'
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", script, "sh", PROGRAM, *arguments)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.folder:
            self.tmux("kill-server")

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.folder.name}/socket", *map(str, words)]
        return subprocess.run(command, env=self.environment, check=True, capture_output=True, text=True).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, text):
        """Returns the lines of a steady screen that has the text."""

        def screen():
            return self.tmux("capture-pane", "-p")

        def shown():
            first = screen()
            return text in first and first == screen() and first.splitlines()

        return wait_for(lambda: f"{text!r} in\n{screen()}", shown, interval=0.2)

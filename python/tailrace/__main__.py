"""The command `tailrace`, and `python -m tailrace`. The wheel holds the program, and this process becomes it."""

import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "tailrace"), ["tailrace", *sys.argv[1:]])


if __name__ == "__main__":
    main()

"""Run the examples on a page of the manual, and keep the figures that the page shows.

python scripts/examples.py docs/cookbook.md
"""

import contextlib
import glob
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from induce import cli

ROOT = Path(__file__).resolve().parent.parent


def run_command(line: str) -> None:
    program, *words = shlex.split(line)
    if program != "induce":
        raise ValueError(f"This is no command of induce: {line}")
    arguments = [each for word in words for each in sorted(glob.glob(word)) or [word]]
    if status := cli.app(arguments, prog_name=program, standalone_mode=False):
        raise RuntimeError(f"The status is {status} after: {line}")


def run_page(text: str, folder: Path, run: Callable[[str], None] = run_command) -> None:
    """Every block in turn, in a folder with the example files. Python blocks share their names."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    names = {"__name__": __name__}
    with contextlib.chdir(folder):
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(code, names)
            else:
                for line in code.replace("\\\n", " ").splitlines():
                    run(line)


def figures(text: str) -> list[Path]:
    return [Path(each) for each in re.findall(r"!\[.*?\]\((.*?)\)", text)]


def main(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_page(text := page.read_text("utf-8"), Path(folder))
        for figure in figures(text):
            shutil.copy(Path(folder, figure.name), page.parent / figure)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)

"""Run the examples on a page of the manual, and keep the outputs and figures that it shows.

python scripts/examples.py docs/cookbook.md
"""

import contextlib
import glob
import io
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from induce import cli

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(
    r"(?P<block>```(?P<language>python|sh)\n(?P<code>.*?)```)(?P<output>\n\n```text\n.*?```)?",
    re.DOTALL,
)


def run_command(line: str) -> None:
    program, *words = shlex.split(line)
    if program != "induce":
        raise ValueError(f"This is no command of induce: {line}")
    arguments = [each for word in words for each in sorted(glob.glob(word)) or [word]]
    if status := cli.app(arguments, prog_name=program, standalone_mode=False):
        raise RuntimeError(f"The status is {status} after: {line}")


def run_page(text: str, folder: Path, run: Callable[[str], None] = run_command) -> str:
    """Every block in turn, in a folder with the example files. Python blocks share their names.

    The page is returned with what a Python block printed in any `text` block that follows it.
    """
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    names = {"__name__": __name__}

    def run_block(block: re.Match[str]) -> str:
        if block["language"] == "sh":
            for line in block["code"].replace("\\\n", " ").splitlines():
                run(line)
            return block[0]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], names)
        print(output := re.sub(r"(?m) +$", "", printed.getvalue()), end="")
        return f"{block['block']}\n\n```text\n{output}```" if block["output"] else block[0]

    with contextlib.chdir(folder):
        return BLOCK.sub(run_block, text)


def figures(text: str) -> list[Path]:
    return [Path(each) for each in re.findall(r"!\[.*?\]\((.*?)\)", text)]


def run_unless_script(line: str) -> None:
    """A script may take minutes and participants' files, and a page shows none of its figures."""
    if not line.startswith("python "):
        run_command(line)


def main(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = run_page(page.read_text("utf-8"), Path(folder), run_unless_script)
        page.write_text(text, "utf-8")
        for figure in figures(text):
            shutil.copy(Path(folder, figure.name), page.parent / figure)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)

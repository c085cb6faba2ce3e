"""Run a command in the project's own environment, which is set up in .venv on first use.

python scripts/run.py induce --help
python scripts/run.py pytest
python scripts/run.py python my_study.py
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
EXTRAS = {
    "induce": "",
    "mkdocs": "[docs]",
    **dict.fromkeys(("python", "pytest"), "[test]"),
    **dict.fromkeys(("ruff", "mypy", "lint-imports"), "[lint]"),
}


def set_up(extra: str) -> None:
    """Install the project, unless these very requirements were installed here before."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + f"{ROOT}{extra}".encode()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{digest[:16]}"
    if stamp.exists():
        return
    print("Setting up .venv, which takes a minute or two the first time.", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    targets = ["--constraint", "constraints.txt", "--editable", f".{extra}"]
    if subprocess.call([str(PROGRAMS / "python"), *install, *targets], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed, for the reason that pip gives above.")
    stamp.touch()


def main(arguments: "list[str]") -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("induce needs Python 3.11 or later.")
    if not arguments or arguments[0] not in EXTRAS:
        sys.exit(f"{__doc__}\nThe command is one of: {', '.join(EXTRAS)}.")
    set_up(EXTRAS[arguments[0]])
    try:
        return subprocess.call([str(PROGRAMS / arguments[0]), *arguments[1:]])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

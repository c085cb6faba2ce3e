"""Build each tutorial's notebook from its page.

python -m scripts.notebooks
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from scripts.examples import ROOT

TUTORIALS = sorted(ROOT.glob("docs/tutorial-*.md"))
_PART = re.compile(
    r"```python\n(?P<code>.*?)\n```(?:\n\n```text\n.*?```)?|!\[[^]]*\]\(figures/(?P<figure>.*?)\)",
    re.DOTALL,
)


def notebook(page: str) -> str:
    """Its cells have no outputs, which the reader makes by running them."""
    cells: list[dict[str, Any]] = [
        {"cell_type": kind, "id": str(number), "metadata": {}, "source": source.splitlines(True)}
        | ({"execution_count": None, "outputs": []} if kind == "code" else {})
        for number, (kind, source) in enumerate(it for it in _cells(page) if it[1])
    ]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    whole = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def _cells(page: str) -> Iterator[tuple[str, str]]:
    position, imports = 0, "from IPython.display import Image\n\n"
    for part in _PART.finditer(page):
        yield "markdown", page[position : part.start()].strip()
        if part["figure"]:
            yield "code", f'{imports}Image("{part["figure"]}")'
            imports = ""
        else:
            yield "code", part["code"]
        position = part.end()
    yield "markdown", page[position:].strip()


if __name__ == "__main__":
    for each in TUTORIALS:
        each.with_suffix(".ipynb").write_text(notebook(each.read_text("utf-8")), "utf-8")

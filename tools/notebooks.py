"""Run notebooks in the current folder, and save them with their results.

    python -m tools.notebooks notebooks/explore.ipynb

Progress bars, warnings, timings and the plain form of what shows as HTML are left out: they hold
this machine's paths and speed.
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def run(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=None, record_timing=False).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for shown in (output.get("data", {}) for output in cell.outputs):
                if "text/html" in shown:
                    shown.pop("text/plain", None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        run(Path(argument))

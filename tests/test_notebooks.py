import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT, draw_dataset

# For each notebook: how many plots and pictures it draws, and what its tables and galleries hold.
EXPECTED = {
    "explore": (1, ["data:image/", "coffee.png", "A photo of", "confidence"]),
    "inside": (3, ["data:image/"]),
    "train": (1, ["data:image/", "a Felis catus", "Chelsea", "runs/mine"]),
    "compare": (3, ["merge", "inject", "kl", "shuffled"]),
    "news": (1, ["overlap", "phrases", "article", "keywords", "sources", "Eileen Collins"]),
    "from_scratch": (2, ["next word", "BLEU-4 by NLTK", "width 3"]),
}


@pytest.fixture(autouse=True)
def cache(siglip_cache):
    """In place of the empty cache that other tests get."""


def test_every_notebook_is_run():
    assert {path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_notebook_runs_and_shows_its_results(name, tmp_path, monkeypatch, request):
    if name == "news":
        monkeypatch.setenv("CAPNET_DATA", str(request.getfixturevalue("corpus")))
        monkeypatch.setenv("CAPNET_NEWS_RUN", str(request.getfixturevalue("news_run")))
    else:
        draw_dataset(tmp_path / "flickr8k", 30)  # a folder of that name wins over the download
        monkeypatch.setenv("CAPNET_EPOCHS", "1")
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    check_results(name, notebook)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_notebook_is_stored_with_its_results_and_without_a_machines_paths(name):
    path = ROOT / "notebooks" / f"{name}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 1_000_000
    assert "site-packages" not in path.read_text("utf-8")
    check_results(name, notebook)


def check_results(name, notebook):
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    pictures, texts = EXPECTED[name]
    assert sum("image/png" in output for output in shown) == pictures
    pages = "".join(output.get("text/html", "") for output in shown)
    assert [text for text in texts if text not in pages] == []

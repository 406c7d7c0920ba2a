import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT, draw_dataset

# For each notebook: how many plots and pictures it draws, and what its tables and galleries hold.
EXPECTED = {
    "explore": (3, ["data:image/", "motorcycle_left.png", "A photo of", "confidence"]),
    "inside": (3, ["data:image/"]),
    "train": (1, ["data:image/", "a Felis catus", "Chelsea", "runs/mine"]),
    "compare": (4, ["merge", "inject", "kl", "shuffled"]),
    "news": (6, ["overlap", "phrases", "article", "keywords", "sources", "The council met"]),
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
        draw_dataset(tmp_path / "data", 30)
        monkeypatch.setenv("CAPNET_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("CAPNET_SPEED", "fast")
        monkeypatch.setenv("CAPNET_EPOCHS", "1")
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    pictures, texts = EXPECTED[name]
    assert sum("image/png" in output for output in shown) == pictures
    pages = "".join(output.get("text/html", "") for output in shown)
    assert [text for text in texts if text not in pages] == []

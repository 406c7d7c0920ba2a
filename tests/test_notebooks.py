import nbformat
from nbclient import NotebookClient

from tests.support import ROOT


def outputs_of(name, folder):
    notebook = nbformat.read(ROOT / "notebooks" / name, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]


def test_the_first_notebook_draws_the_data_the_captions_the_attention_and_the_beam(
    siglip, shapes, tmp_path, monkeypatch
):
    monkeypatch.setenv("CAPNET_DATA", str(shapes))
    assert sum("image/png" in output for output in outputs_of("explore.ipynb", tmp_path)) == 5


def test_the_news_notebook_shows_every_system(news_run, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPNET_DATA", str(corpus))
    monkeypatch.setenv("CAPNET_NEWS_RUN", str(news_run))
    tables = "".join(output.get("text/html", "") for output in outputs_of("news.ipynb", tmp_path))
    for expected in ("overlap", "phrases", "keywords", "The council met"):
        assert expected in tables

import pytest


@pytest.fixture
def keywords(monkeypatch):
    """A list of what every photo shows, for a model that can name nothing by itself."""
    shown = ["square", "blue", "shape"]

    def found(naming, evidence, captions, count):
        return [dict.fromkeys(shown, 0.9) for _ in captions]

    monkeypatch.setattr("capnet.request._checked_keywords", lambda count, _: count or 0)
    monkeypatch.setattr("capnet.naming.Naming.keywords", found)
    return shown

from dataclasses import replace

import pytest

from capnet.request import Request


@pytest.fixture
def keywords(monkeypatch):
    """A list of what every photo shows, for a model that can name nothing by itself."""
    shown, describe_photos = ["square", "blue", "shape"], Request.describe

    def with_keywords(request, features):
        found = dict.fromkeys(shown[: request._keywords], 0.9)
        return [replace(said, keywords=found) for said in describe_photos(request, features)]

    monkeypatch.setattr("capnet.request._checked_keywords", lambda count, _: count or 0)
    monkeypatch.setattr(Request, "describe", with_keywords)
    return shown

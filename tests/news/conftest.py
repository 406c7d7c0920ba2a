import importlib.util

import pytest

import capnet
from tests.news.newsroom import SMALL, write_corpus


@pytest.fixture(scope="session")
def english():
    if not importlib.util.find_spec("en_core_web_sm"):
        pytest.skip("spaCy's model is missing: python -m spacy download en_core_web_sm")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def run(english, corpus, tmp_path_factory):
    return capnet.train_news(
        "news", data=corpus, out=tmp_path_factory.mktemp("run"), overrides=SMALL
    ).folder

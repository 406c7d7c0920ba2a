"""The project's targets, on whole datasets. They use the user's own feature cache, because filling
one takes an hour on two cores. The time limits assume an otherwise idle machine."""

import json
import os
import re
import subprocess
import sys
import time

import pytest

import capnet
from benchmarks.timing import report
from capnet.news import training
from tests.support import DATA, ROOT, needs_data

pytestmark = [pytest.mark.slow, needs_data]

FLICKR = DATA / "flickr8k"


@pytest.fixture
def cache():
    """In place of the empty cache that other tests get."""


def measured(*arguments):
    """The seconds and peak bytes of one capnet command."""
    began = time.monotonic()
    command = [sys.executable, "-m", "capnet", *map(str, arguments)]
    child = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0
    seconds, peak = (
        time.monotonic() - began,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    )
    print(f"{arguments[0]}: {seconds:.0f} s, {peak / 1e6:.0f} MB")
    return seconds, peak


def test_the_shipped_model_reaches_its_scores():
    scores = capnet.evaluate(FLICKR)
    assert scores.bleu4 >= 27
    assert scores.cider >= 72


@pytest.mark.parametrize(("name", "bleu4", "cider"), [("siglip", 27, 72), ("resnet50", 17.9, 47)])
def test_training_reaches_its_scores_in_15_minutes_and_2_gb(tmp_path, name, bleu4, cider):
    config = f"flickr8k-{name}"
    capnet.train(config, data=FLICKR, out=tmp_path / "warm", overrides={"training.epochs": 1})
    seconds, peak = measured("train", config, "--data", FLICKR, "--out", tmp_path / "run")
    scores = capnet.evaluate(FLICKR, model=tmp_path / "run", beam=3)
    assert seconds < 15 * 60
    assert peak < 2e9
    assert scores.bleu4 > bleu4
    assert scores.cider > cider


def test_the_documented_speeds_hold():
    parts = ["--only", "photos", "large", "download", "start", "busy", "scaling"]
    command = [sys.executable, "-m", "benchmarks", FLICKR, *parts]
    print(printed := subprocess.check_output(command, cwd=ROOT, text=True))
    figures = {k: float(v) for k, v in re.findall(r"(?m)^(.*?) +(-?\d+\.\d\d)   ", printed)}
    assert figures["Photos to captions, balanced / eager fp32"] >= 3
    assert figures["Megabytes downloaded for a first caption"] <= 380
    assert figures["Encoded photos, busy machine / idle"] <= 2.5
    assert figures["New photos, busy machine / idle"] <= 2.5
    assert figures["Dev CIDEr, fast / best"] >= 0.88
    assert figures["One photo, cold process / import torch"] <= 1.5
    assert figures["Time, 1,000 photos / 100"] <= 11
    assert figures["Peak memory, 1,000 photos / 100"] <= 1.25
    assert figures["Time of an epoch, all captions / a tenth"] <= 11
    assert figures["Throughput, 12-megapixel JPEG / 224 pixels"] >= 0.7


def test_search_finds_the_photo_of_a_caption_and_is_quick_in_a_large_library():
    command = [sys.executable, "-m", "benchmarks.search", FLICKR]
    print(figures := json.loads(subprocess.check_output(command, cwd=ROOT)))
    assert figures["recall"]["capnet"]["1"] >= 60
    assert figures["seconds"]["slowest"] < 1


@pytest.mark.parametrize("corpus", ["textbook", "news"])
def test_the_article_method_beats_its_baselines_and_depends_on_the_photo(corpus):
    table = capnet.compare(DATA / corpus, ["lead", "nearest", "article"])
    article = table["article"]
    assert article.cider > max(2 * table["lead"].cider, table["nearest"].cider)
    assert article.shuffled.cider <= 0.8 * article.cider


def test_kl_with_encoder_terms_depends_on_the_photo(tmp_path):
    capnet.train_news("flickr8k-kl", data=FLICKR, out=tmp_path)
    scores = capnet.compare(FLICKR, tmp_path)["kl"]
    assert scores.cider >= 3 * scores.shuffled.cider


def test_the_news_systems_train_and_caption_in_time(tmp_path, monkeypatch):
    adapt, adapting = training.adapt, []

    def timed_adapt(*arguments):
        began = time.monotonic()
        weights = adapt(*arguments)
        adapting.append((time.monotonic() - began) / 60)
        return weights

    monkeypatch.setattr(training, "adapt", timed_adapt)
    extra = {"abstractive.extra_text": str(DATA / "news/newswire.txt.gz")}
    began = time.monotonic()
    capnet.train_news("news", data=DATA / "textbook", out=tmp_path, overrides=extra)
    minutes = (time.monotonic() - began) / 60
    report("Minutes to train the news config", minutes, f"{adapting[0]:.1f} to adapt `article`")
    assert minutes - adapting[0] < 15  # the paper's seven systems
    command = [sys.executable, "-m", "benchmarks.news_speed", tmp_path, DATA / "textbook"]
    seconds = json.loads(subprocess.check_output(command, cwd=ROOT))
    print(seconds)
    assert seconds.pop("article")["median"] < 3
    assert seconds["kl"]["median"] < 0.2
    assert seconds["phrases"]["median"] < 2
    assert max(method["ten_times_longer"] for method in seconds.values()) < 11

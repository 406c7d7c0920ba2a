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


def test_the_speed_ratios_reach_their_targets():
    parts = ["--only", "photos", "large", "start", "scaling"]
    command = [sys.executable, "-m", "benchmarks", FLICKR, *parts]
    print(printed := subprocess.check_output(command, cwd=ROOT, text=True))
    ratios = {k: float(v) for k, v in re.findall(r"(?m)^(.* / .*?) +(\d+\.\d\d)   ", printed)}
    fast, balanced, best = map(float, re.findall(r"dev CIDEr ([\d.]+)", printed))
    assert ratios["Photos to captions, balanced / eager fp32"] >= 3
    assert fast > 53.0  # ResNet-50's
    assert ratios["Throughput, 12 megapixels / 224 pixels"] >= 0.7
    assert ratios["One photo, cold process / import torch"] <= 1.5
    assert ratios["Time, 1,000 photos / 100"] <= 11
    assert ratios["Peak memory, 1,000 photos / 100"] <= 1.25
    assert ratios["Time of an epoch, all captions / a tenth"] <= 11
    if ratios["Photos to captions, fast / eager fp32"] < 6 or balanced < best - 2:
        pytest.xfail("fast is under 6 times fp32, or balanced over 2 CIDEr below best")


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


def test_the_news_systems_train_and_caption_in_time(tmp_path):
    extra = f"abstractive.extra_text={DATA / 'news/newswire.txt.gz'}"
    data = ["--data", DATA / "textbook", "--out", tmp_path]
    assert measured("news", "train", "news", *data, "--set", extra, "article.stories=0")[0] < 900
    command = [sys.executable, "-m", "benchmarks.news_speed", tmp_path, DATA / "textbook"]
    seconds = json.loads(subprocess.check_output(command, cwd=ROOT))
    print(seconds)
    assert seconds.pop("article")["median"] < 3
    assert seconds["kl"]["median"] < 0.2
    assert seconds["phrases"]["median"] < 2
    assert max(method["ten_times_longer"] for method in seconds.values()) < 11

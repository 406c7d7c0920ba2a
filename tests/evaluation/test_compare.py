import json
import shutil

import numpy as np
import pytest

import capnet
from capnet.evaluation.compare import shuffled_order, wilcoxon
from capnet.metrics import score_captions
from capnet.news.model import METHODS
from tests.support import write_csv


def test_one_table_holds_every_kind_of_system(cli, news_run, corpus, trained):
    systems = [news_run, "lead", f"{news_run}:js", trained.folder]
    command = ["compare", "--data", corpus, *(part for s in systems for part in ("--system", s))]
    table = json.loads(cli(*command, "--json").out)
    assert list(table) == [*METHODS, f"{news_run}:js", str(trained.folder), "empty"]
    lead, kl, empty = table["lead"], table["kl"], table["empty"]
    assert (empty["ter"], empty["cider"], empty["shuffled"], empty["marks"]) == (1, 0, None, "†")
    assert lead["shuffled"]["cider"] == lead["cider"]
    assert kl["cider"] > 1.5 * kl["shuffled"]["cider"]
    assert (kl["marks"], lead["marks"], lead["name_recall"]) == ("*", "†", 0)
    assert kl["name_recall"] > 90
    assert cli(*command).out.count("photos shuffled") == 9
    assert json.loads(cli(*command, "--json").out) == table


def test_runs_that_offer_the_same_method_are_told_apart(news_run, corpus, tmp_path):
    copy = shutil.copytree(news_run, tmp_path / "copy")
    assert {f"{news_run}:kl", f"{copy}:kl"} < set(
        capnet.compare(corpus, [news_run, copy], split="dev")
    )


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("lead", "has no articles"),
        ("{news_run}:best", "has only lead, overlap"),
        ("typo", "no such folder"),
    ],
)
def test_a_system_that_cannot_run_is_refused(cli, news_run, shapes, system, message):
    result = cli("compare", "--data", shapes, "--system", system.format(news_run=news_run))
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("groups", ["aaabbcdd", "ab", "abcabcabc", "aabb"])
def test_a_shuffled_photo_comes_from_another_article(groups):
    others = shuffled_order(groups)
    assert sorted(others) == list(range(len(groups)))
    assert all(groups[i] != groups[other] for i, other in enumerate(others))


def test_intervals_resample_whole_articles():
    captions, references = ["a"] * 50 + ["a b c"] * 50, [["a"]] * 100
    by_image = score_captions(captions, references).intervals["mean_length"]
    by_article = score_captions(captions, references, articles=captions).intervals["mean_length"]
    assert by_image == pytest.approx((1.8, 2.2), abs=0.05)
    assert by_article == (1, 3)


def test_names_are_matched_whatever_their_case():
    article = "Voters met Dr. Ada Byron in Leeds. They Cheered, and cheered for Rome."
    scores = score_captions(
        ["byron cheered voters in rome"], [["Ada Byron of Kent"]], articles=[article]
    )
    assert (scores.name_precision, scores.name_recall) == pytest.approx((100 / 2, 100 / 3))


def test_wilcoxons_p_for_ten_wins_out_of_ten():
    assert wilcoxon(np.arange(1.0, 11), np.zeros(10)) == pytest.approx(2 / 2**10)
    assert wilcoxon(np.ones(10), np.ones(10)) == 1


def test_a_made_split_keeps_an_articles_photos_together(tmp_path):
    rows = [
        (f"{i}.jpg", f"caption {i}", f"Story {i // 3},\n\nat length. " * 9000) for i in range(30)
    ]
    write_csv(tmp_path / "articles.csv", [("image", "caption", "text"), *rows])
    for name, _, _ in rows:
        (tmp_path / name).write_text(name)
    dataset = capnet.load_dataset(tmp_path)
    splits = [{e.article for e in dataset.split(name)} for name in ("train", "dev", "test")]
    assert [len(articles) for articles in splits] == [8, 1, 1]

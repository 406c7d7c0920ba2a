import json
import random
import shutil
import sys
import time

import pytest
import spacy
from PIL import Image

import capnet
from capnet.news import language, training
from capnet.news.model import METHODS
from tests.news.newsroom import SMALL, SUBJECTS, photo, report, write_corpus
from tests.support import draw_dataset, write_csv

STORY = " ".join(["The council met on Monday.", *(report(p, "McAllen") for p in SUBJECTS)])
BLANK = Image.new("RGB", (50, 50))


@pytest.fixture
def captioner(news_run):
    return capnet.NewsCaptioner.load(news_run)


def model_files(folder):
    return [(folder / name).read_bytes() for name in ("config.json", "model.safetensors")]


@pytest.mark.parametrize("pattern", SUBJECTS)
def test_the_photo_decides_what_every_system_but_lead_writes_about(captioner, pattern):
    picture = photo(pattern, random.Random(9))
    captions = {method: captioner.caption(picture, STORY, method=method) for method in METHODS}
    assert captions["lead"].text == "The council met on Monday."
    assert captions["kl"].text == captions["js"].text == report(pattern, "McAllen")
    assert SUBJECTS[pattern][1] in captions["kl"].keywords[:8]
    for method in ("words", "phrases"):
        assert SUBJECTS[pattern][3] in captions[method].text


@pytest.mark.parametrize("method", ["words", "phrases"])
def test_abstractive_captions_keep_the_articles_words_and_capitals(captioner, method):
    text = captioner.caption(BLANK, report("dots", "McAllen"), method=method).text
    assert "McAllen" in text
    assert set(text.lower().split()) <= set(report("dots", "mcallen").lower().strip(".").split())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "article", ["Farmers picked apples.", "Zzyx qwop blorf vrrp.", "Oh!", "42", "犬"]
)
def test_a_blank_photo_and_a_thin_or_unknown_article_still_give_a_caption(
    captioner, method, article
):
    caption = captioner.caption(BLANK, article, method=method)
    assert caption.text.split()[0].lower().strip(".!") in article.lower()
    assert sum(caption.topics) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no words"),
        (" ...\n", "has no words"),
        ("word " * 100_001, "is over the limit of 100,000 words"),
    ],
    ids=["empty", "marks", "long"],
)
def test_an_empty_or_endless_article_is_refused_at_once(
    cli, news_run, corpus, tmp_path, text, message
):
    (tmp_path / "story.txt").write_text(text)
    began = time.monotonic()
    result = cli("news", "caption", corpus / "0.png", tmp_path / "story.txt", "--model", news_run)
    assert time.monotonic() - began < 3
    assert result.status == 2
    assert f"story.txt: the article {message}" in result.err


def test_a_file_name_is_not_taken_for_the_article(captioner, corpus):
    with pytest.raises(capnet.CapnetError, match="pass Path"):
        captioner.caption(BLANK, str(corpus / "articles.jsonl"))


def test_the_command_captions_a_story_as_windows_saves_it(cli, news_run, corpus, tmp_path):
    (story := tmp_path / "story.txt").write_bytes(STORY.replace(". ", ".\r\n").encode("utf-16"))
    result = cli("news", "caption", corpus / "1.png", story, "--model", news_run, "--method", "kl")
    assert result.out == f"{corpus / '1.png'}\t{report('crosses', 'McAllen')}\n"
    lead = cli("news", "caption", corpus / "1.png", story, "--format", "jsonl", "--method", "lead")
    record = json.loads(lead.out)
    assert (record["method"], record["caption"]) == ("lead", "The council met on Monday.")
    assert cli("news", "caption", corpus / "1.png", story, "--method", "kl").status == 2


def test_the_seed_fixes_the_model_and_test_captions_do_not_reach_it(
    news_run, tmp_path, monkeypatch
):
    changed, kept, save = (
        write_corpus(tmp_path / "data", "Sailors sailors near Oslo."),
        [],
        training.save_news_model,
    )
    monkeypatch.setattr(training, "save_news_model", lambda m, f: kept.append(m) or save(m, f))
    capnet.train_news("news", data=changed, out=tmp_path / "run", overrides=SMALL)
    assert model_files(tmp_path / "run") == model_files(news_run)

    in_memory, reloaded = capnet.NewsCaptioner(kept[0], "cpu"), capnet.NewsCaptioner.load(news_run)
    for method in METHODS:
        one, other = (
            c.caption(changed / "70.png", STORY, method=method) for c in (in_memory, reloaded)
        )
        assert one == other


def test_changing_the_test_captions_changes_no_systems_output(news_run, corpus, tmp_path):
    from capnet.evaluation.systems import open_systems

    (system,) = open_systems([str(news_run)], "cpu", no_cache=False, options={})
    tests = [capnet.load_dataset(d).test for d in (corpus, write_corpus(tmp_path, "Icy ridges."))]
    assert tests[0][0].captions != tests[1][0].captions
    before, after = (system.captions(test[:6], [1, 2, 3, 4, 5, 0]) for test in tests)
    assert before == after
    assert tuple(before) == METHODS


def test_a_csv_corpus_gives_the_same_model(news_run, corpus, tmp_path):
    folder = shutil.copytree(corpus, tmp_path / "data", ignore=shutil.ignore_patterns("*.jsonl"))
    records = map(json.loads, (corpus / "articles.jsonl").read_text().splitlines())
    rows = [("Text", "Caption", "Image", "Split"), *(r.values() for r in records)]
    write_csv(folder / "articles.csv", rows, delimiter=";")
    capnet.train_news("news", data=folder, out=tmp_path / "run", overrides=SMALL)
    assert model_files(tmp_path / "run") == model_files(news_run)


def test_extra_text_reaches_the_language_model_and_a_run_is_not_overwritten(
    cli, english, corpus, tmp_path
):
    (tmp_path / "extra.txt").write_text("Zebras graze.\n\nZebras sleep.")
    settings = [f"{key}={value}" for key, value in SMALL.items()]
    command = ["news", "train", "configs/news.yaml", "--data", corpus, "--out", tmp_path / "run"]
    result = cli(*command, "--set", *settings, f"abstractive.extra_text={tmp_path / 'extra.txt'}")
    assert result.status == 0
    assert "zebras" in json.loads((tmp_path / "run/config.json").read_text())["words"]
    assert "would overwrite" in cli(*command).err


def test_a_newer_news_model_says_so(news_run, tmp_path):
    config = json.loads((news_run / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"version": 3}))
    with pytest.raises(capnet.CapnetError, match="version 3, newer"):
        capnet.NewsCaptioner.load(tmp_path)


@pytest.fixture
def no_parser(monkeypatch):
    def missing(*arguments, **keywords):
        raise OSError

    language.parser.cache_clear()
    monkeypatch.setattr(spacy, "load", missing)


def test_what_is_missing_comes_with_its_install_command(no_parser, monkeypatch):
    with pytest.raises(capnet.CapnetError, match="python -m spacy download en_core_web_sm"):
        language.analyse("Hello.")
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(capnet.CapnetError, match=r'pip install "capnet\[news\]"'):
        language.analyse("Hello.")


@pytest.mark.parametrize("source", ["sift", "encoder"])
def test_kl_without_articles_picks_training_captions_and_needs_no_parser(
    no_parser, shapes, tiny_weights, tmp_path, source
):
    overrides = {
        "visual.source": source,
        "encoder.name": "tiny",
        "encoder.weights": str(tiny_weights),
    }
    overrides |= {"visual.clusters": 40, "topics.count": 12}
    result = capnet.train_news("news", data=shapes, out=tmp_path / "run", overrides=overrides)
    scores = capnet.compare(shapes, result.folder)["kl"]
    assert scores.cider > 1.3 * scores.shuffled.cider
    captions = draw_dataset(tmp_path / "new", 9, seed=7)
    chosen = capnet.NewsCaptioner.load(result.folder).caption(tmp_path / "new" / "7-0000.png")
    assert chosen.text in captions.values()

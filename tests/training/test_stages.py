"""Several datasets, captions without photos, reward training and a tuned encoder."""

import shutil
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file

import capnet
from capnet.datasets.texts import read_texts
from capnet.decoding import DecodingOptions, Hypothesis
from capnet.features.photos import open_encoder
from capnet.model import ModelConfig, build_model
from capnet.model.folder import load_model
from capnet.text.vocabulary import Vocabulary
from capnet.training.config import RewardConfig, TextConfig
from capnet.training.objectives import SelfCritical
from capnet.training.stand_ins import TextOnly, choose_varied
from capnet.training.trainer import Trainer
from tests.support import GATED, SHAPES, draw_dataset, same_weights, write_csv
from tests.training.test_learning import accuracy


@pytest.fixture
def root(tmp_path):
    """Photos of three colours, and captions alone of a fourth."""
    draw_dataset(tmp_path / "a", 90)
    draw_dataset(tmp_path / "b", 30, seed=1)
    rows = [(i, f"a yellow {SHAPES[i % 3]} on white") for i in range(60)]
    write_csv(tmp_path / "texts.csv", [("id", "caption"), *rows])
    return tmp_path


@pytest.fixture
def steps(monkeypatch):
    """The kind of data and the photos of every step."""
    taken, step = [], Trainer._step

    def noted(trainer, objective, photos, rate):
        taken.append((objective.data, photos))
        return step(trainer, objective, photos, rate)

    monkeypatch.setattr(Trainer, "_step", noted)
    return taken


def test_a_weight_is_the_number_of_passes_an_epoch(config, root, steps):
    listed = [{"path": "a", "weight": 0.5}, {"path": "b", "weight": 3}]
    overrides = {"datasets": listed, "training.epochs": 1}
    capnet.train(config, data=root, out=root / "run", overrides=overrides)
    seen = Counter((len(data), photo) for data, photos in steps for photo in photos)
    assert Counter((size, times) for (size, _), times in seen.items()) == {(72, 1): 36, (24, 3): 24}


def test_no_dataset_trains_on_what_another_holds_out(cli, config, root):
    held_out = capnet.load_dataset(root / "a").test[0].photo
    shutil.copy(held_out, copy := capnet.load_dataset(root / "b").train[0].photo)
    data = ["--data", root / "a", "--data", root / "b"]
    result = cli("train", config, *data, "--out", root / "run", "--set", "training.epochs=1")
    assert f"also in dev or test, such as {copy}" in result.err
    assert "95 photos (12 more for dev)" in result.err


def test_stand_ins_teach_a_colour_that_no_photo_has(config, root):
    texts = {"path": "texts.csv", "photos": False, "stand_ins": 60}
    overrides = GATED | {"datasets": [{"path": "a"}, texts], "model.attention_heads": 0}
    overrides |= {"training.epochs": 8, "training.patience": 8}
    capnet.train(config, data=root, out=root / "run", overrides=overrides)
    names = draw_dataset(root / "new", 18, seed=9, colours=("yellow", "red"))
    captions = capnet.Captioner.load(root / "run").caption([root / "new" / n for n in names])
    assert [caption.words[1] for caption in captions] == ["yellow", "red"] * 9


def test_all_three_stages_run_in_order_and_resume_exactly(config, root, steps, monkeypatch):
    texts = {"path": "texts.csv", "photos": False, "stand_ins": 12}
    overrides = GATED | {"datasets": [{"path": "b"}, texts], "training.language_epochs": 1}
    overrides |= {"training.epochs": 1, "reward.epochs": 2}

    def train(out):
        return capnet.train(config, data=root, out=root / out, overrides=overrides, resume=True)

    result = train("whole")
    assert [figures["train/stage"] for figures in result.history] == [0, 1, 2, 2]
    assert result.best_epoch > 1
    assert (type(steps[0][0]), len(steps[0][0])) == (TextOnly, 60)

    run_epoch, allowed = Trainer.run_epoch, []
    monkeypatch.setattr(Trainer, "run_epoch", lambda *a: allowed.pop() and run_epoch(*a))
    for _ in range(3):
        allowed.append(True)
        with pytest.raises(IndexError):
            train("broken")
    allowed.append(True)
    train("broken")
    assert same_weights(
        root / "whole/checkpoint.safetensors", root / "broken/checkpoint.safetensors"
    )


def test_reward_training_raises_the_reward(config, shapes, tmp_path):
    overrides = {"training.epochs": 1, "reward.epochs": 4, "reward.learning_rate": 0.005}
    history = capnet.train(config, data=shapes, out=tmp_path, overrides=overrides).history
    assert -history[-1]["train/loss"] > -1.3 * history[1]["train/loss"] > 0
    assert history[-1]["dev/cider"] > history[0]["dev/cider"]


def test_the_reward_counts_the_end_token_and_pays_nothing_for_a_broken_ending():
    groups = [["dog runs with a ball"], ["cat sleeps"], ["bird sings"]]
    vocabulary = Vocabulary("dog runs with a ball cat sleeps bird sings".split())
    data = TextOnly(groups, None, vocabulary, TextConfig())
    objective = SelfCritical(data, RewardConfig(), vocabulary, DecodingOptions())

    def reward(text, finished=True):
        return objective.rewards(
            0, [Hypothesis(tuple(vocabulary.encode(text.split())), 0, finished)]
        )[0]

    assert reward("dog runs with a ball") == pytest.approx(10)
    assert reward("dog runs with a") == reward("dog runs with a ball", finished=False) == 0
    assert reward("a ball") > reward("dog runs") > 0  # only "ball END" tells them apart


def test_the_reward_halves_for_each_two_words_that_no_caption_has_side_by_side():
    vocabulary = Vocabulary("dogs run fast far cats sleep".split())
    caption = Hypothesis(tuple(vocabulary.encode(["dogs", "run", "far"])), 0, True)

    def reward(other):
        groups = [["dogs run fast"], [other], ["cats sleep"]]
        data = TextOnly(groups, None, vocabulary, TextConfig())
        objective = SelfCritical(data, RewardConfig(), vocabulary, DecodingOptions())
        return objective.rewards(0, [caption])[0]

    assert reward("cats far") > 0
    assert reward("cats far") == pytest.approx(2 * reward("far cats"))  # "far END" is unseen there


@pytest.mark.parametrize("share", [0, 0.5])
def test_where_no_draw_earns_anything_the_loss_is_a_share_of_the_cross_entropy(share):
    vocabulary = Vocabulary(["dogs", "run"])
    network = build_model(ModelConfig(dropout=0, inner_dropout=0), len(vocabulary), 8)
    data = TextOnly(
        [["dogs run"]], network.image, vocabulary, TextConfig()
    )  # alone, it has no CIDEr
    objective = SelfCritical(data, RewardConfig(likelihood=share), vocabulary, DecodingOptions())
    ids = torch.tensor([Vocabulary.START, *vocabulary.encode(["dogs", "run"]), Vocabulary.END])
    logits = network(data.features([0]), ids[None, :-1])[0]
    expected = share * torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum")
    torch.testing.assert_close(objective(network, [0])[0], expected)


def test_tuning_changes_the_last_block_only_and_travels_with_the_model(
    config, shapes, tiny_weights, tmp_path, steps
):
    overrides = {"training.encoder_blocks": 1, "training.encoder_rate": 0.1, "training.epochs": 12}
    result = capnet.train(config, data=shapes, out=tmp_path / "run", overrides=overrides)
    model, published = load_model(tmp_path / "run"), load_file(tiny_weights)
    network = open_encoder(model, torch.device("cpu")).network().state_dict()
    assert sorted(model.tuned) == ["2.bias", "2.weight"]
    assert [name for name in network if not torch.equal(network[name], published[name])] == [
        "2.weight",
        "2.bias",
    ]
    data, photos = steps[0]
    assert not torch.equal(data.features(photos), data.features(photos))  # augmented anew
    assert accuracy(tmp_path / "run", tmp_path / "new") >= 0.8
    # The cache holds these photos' features from before the tuning, and must not serve them.
    best = result.history[result.best_epoch - 1]["dev/cider"]
    assert capnet.evaluate(shapes, model=tmp_path / "run", split="dev").cider == pytest.approx(best)

    again = {"init": str(tmp_path / "run"), "training.epochs": 1}
    capnet.train("finetune", data=shapes, out=tmp_path / "again", overrides=again)
    assert load_model(tmp_path / "again").encoder == model.encoder


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"training.encoder_blocks": 3}, "tiny has only 2"),
        (
            {
                "datasets": [
                    {"path": "."},
                    {"path": "../texts.csv", "photos": False, "stand_ins": 1},
                ]
            },
            "no text tower",
        ),
        (
            {"datasets": [{"path": "../texts.csv", "photos": False, "stand_ins": 1}]},
            "one dataset with photos",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(config, root, overrides, message):
    with pytest.raises(capnet.CapnetError, match=message):
        capnet.train(config, data=root / "b", out=root / "run", overrides=overrides)


@pytest.mark.parametrize(
    ("name", "content", "groups"),
    [
        ("a.txt", "A dog, asleep\r\n\r\nA cat\r\n", [("A dog, asleep",), ("A cat",)]),
        ("a.csv", 'caption\nA dog\n"A cat, asleep"\n', [("A dog",), ("A cat, asleep",)]),
        ("a.tsv", "id\tcaption\n1\tA dog\n2\tA cat\n1\tA pup\n", [("A dog", "A pup"), ("A cat",)]),
        ("a.csv", "id,caption,split\n1,A dog,train\n2,A cat,test\n", [("A dog",)]),
    ],
)
def test_captions_without_photos_are_read(tmp_path, name, content, groups):
    (tmp_path / name).write_text(content, newline="")
    assert read_texts(tmp_path / name) == (groups, 0)


def test_a_varied_choice_favours_the_uncommon():
    groups = [["a dog"]] * 900 + [["a zebra"]] * 100
    assert sum(group == ["a zebra"] for group in choose_varied(groups, 100)) > 20

"""A model that learnt from circles and squares, and knows triangles only by their text vector."""

import csv
import json
import random

import pytest
import torch
from torch.nn.functional import normalize

import capnet
from capnet.model import ModelConfig, build_model
from capnet.model.folder import load_model
from capnet.text.names import NameList
from capnet.text.vocabulary import Vocabulary
from capnet.training.batches import make_batch
from capnet.training.loss import merge_batch, word_loss
from capnet.training.swaps import NameSwaps
from tests import support


@pytest.fixture(scope="module")
def run(open_run):
    return open_run


@pytest.fixture
def pictures(tmp_path):
    """The drawings that the tiny text tower takes each name to mean."""
    prompts = ["a circle", "a square", "an equal triangle"]
    for prompt in prompts:
        drawing = support.draw("blue", prompt.split()[-1], random.Random(f"a photo of {prompt}"))
        drawing.save(tmp_path / f"{prompt.split()[-1]}.png")
    return [tmp_path / f"{shape}.png" for shape in support.SHAPES]


def test_a_name_that_no_caption_had_is_written_without_the_text_tower(run, pictures, monkeypatch):
    monkeypatch.setattr("capnet.encoders.Encoder.text", None)
    assert "equal triangle" not in load_model(run).vocabulary.learnt_words
    captions = capnet.Captioner.load(run).caption(pictures, keywords=1)
    assert [c.text for c in captions] == [
        "a blue circle on white",
        "a blue square on white",
        "a blue equal triangle on white",
    ]
    assert [c.keywords for c in captions] == [("circle",), ("square",), ("equal triangle",)]


def test_open_names_can_be_steered(run, pictures):
    captioner, (circle, _, triangle) = capnet.Captioner.load(run), pictures
    assert "equal triangles" in captioner.caption(circle, must="equal triangles")[0].words
    assert captioner.caption(circle, prefix="a equal triangle")[0].text.startswith(
        "an equal triangle"
    )
    for word in ("equal triangle", "triangle"):  # a plural needs a ban of its own
        assert "triangle" not in captioner.caption(triangle, ban=[word, f"{word}s"])[0].text
    assert len(captioner.caption(triangle, max_length=3)[0].text.split()) <= 3


def test_choices_attention_trace_and_search_know_open_names(run, pictures):
    captioner, triangle = capnet.Captioner.load(run), pictures[2]
    word, table = captioner.choices(triangle)[2]
    assert word == "equal triangle"
    assert table[word] > table["equal triangles"] > 0
    assert sum(table.values()) == pytest.approx(1, abs=1e-4)
    assert captioner.attention(triangle)[2][0] == word
    assert captioner.trace(triangle)[2][0].text == "a blue equal triangle"
    library = capnet.Library.open(triangle.parent, run)
    assert library.search("a blue equal triangle")[0].image == str(triangle)


def test_fine_tuning_learns_an_open_name_and_keeps_the_list(run, pictures, tmp_path):
    rng, folder = random.Random(1), tmp_path / "more"
    folder.mkdir()
    for i in range(20):
        support.draw("blue", "triangle", rng).save(folder / f"{i}.png")
        (folder / f"{i}.txt").write_text("an equal triangle pointing up")
    overrides = {"init": str(run), "training.learning_rate": 0.02, "finetune.rehearsal": 0.3}
    capnet.train("finetune", data=folder, out=tmp_path / "run", overrides=overrides)
    model = load_model(tmp_path / "run")
    assert "equal triangle" in model.vocabulary.learnt_words
    assert "equal triangles" in model.vocabulary.words
    (caption,) = capnet.Captioner.load(tmp_path / "run").caption(pictures[2])
    assert caption.text == "an equal triangle pointing up"


def test_keywords_are_a_last_column_only_when_asked_for(run, pictures, cli, tmp_path):
    command = "caption", pictures[0], "--model", run
    assert cli(*command).out.count("\t") == 1
    assert cli(*command, "--keywords", 1).out.endswith("on white\tkeywords: circle\n")
    assert json.loads(cli(*command, "--keywords", 1, "--format", "jsonl").out)["keywords"] == [
        "circle"
    ]
    flags = "--model", run, "--keywords", 1, "--output", tmp_path / "a.csv", "--skip-existing"
    assert [cli("caption", *pictures[:n], *flags).status for n in (1, 2)] == [0, 0]
    with open(tmp_path / "a.csv") as file:
        assert [row["keywords"] for row in csv.DictReader(file)] == ["circle", "square"]
    assert "--keywords is 0" in cli(*command, "--keywords", 0).err


def test_keywords_need_an_open_vocabulary(caption, folder):
    result = caption(folder, "--keywords", 3)
    assert result.status == 2
    assert "model.open_vocabulary" in result.err


def random_network():
    torch.manual_seed(0)
    rows = [
        f"name{i}\tname{i}s\ta\tcount\t{'name0' if i in (1, 2) else ''}\tthing\t" for i in range(40)
    ]
    vocabulary = Vocabulary(["a", "name0", "runs"], names=NameList(rows))
    sizes = {"embedding": 8, "hidden": 8, "image": 5, "feed_forward": (6,), "attention_heads": 2}
    config = ModelConfig(architecture="gated", word_hints=True, open_vocabulary=True, **sizes)
    network = build_model(config, vocabulary, 64).eval()
    network.scorer.set_vectors(normalize(torch.randn(40, 64)))
    network.hints.lexicon.normal_()
    return network, vocabulary


def test_the_lstm_never_sees_the_image():
    (network, vocabulary), read = random_network(), []
    network.language.register_forward_hook(lambda _, inputs, output: read.append(inputs[0]))
    words = torch.tensor([vocabulary.encode(["<S>", "a", "name7", "runs"])])
    one, other = (network(torch.randn(1, 50, 64), words) for _ in range(2))
    assert torch.equal(*read)
    assert not torch.allclose(one, other)


def test_a_broader_name_has_the_probability_of_its_kinds():
    network, _ = random_network()
    _, probability, mass = network.scorer(normalize(torch.randn(5, 64)) / 10)
    torch.testing.assert_close(mass[:, 0], probability[:, :3].sum(dim=1))
    torch.testing.assert_close(mass[:, 1:], probability[:, 1:])


def test_the_blockwise_gradient_with_slots_is_autograds():
    network, vocabulary = random_network()
    features = torch.randn(2, 50, 64)
    features[0, 0] = network.scorer.centred(torch.tensor(7))
    captions = [[vocabulary.encode(["<S>", "a", name, "</S>"])] * 70 for name in ("name7", "name0")]
    batch = make_batch(features, captions)
    image, merged = merge_batch(network, batch)
    logprobs = network.logits(image, merged).log_softmax(dim=1)
    columns = network.columns(image, batch.targets, merged.photo)
    assert columns[1] >= network.learnt
    expected = (
        -0.9 * logprobs.gather(1, columns[:, None]).sum() - 0.1 * logprobs[:, :7].mean(1).sum()
    )
    weights = [p for name, p in network.named_parameters() if not name.startswith("presence")]
    losses = word_loss(network, batch, 0.1), expected
    ours, plain = (torch.autograd.grad(loss / 100, weights) for loss in losses)
    torch.testing.assert_close((losses[0], *ours), (losses[1], *plain), atol=1e-3, rtol=1e-3)


def test_a_swap_moves_the_photo_to_the_name_that_its_captions_get():
    network, vocabulary = random_network()

    class Data:
        captions = ([vocabulary.encode(["<S>", "a", "name0", "runs", "</S>"])],) * 60

        def batch(self, photos):
            features = network.scorer.centred(torch.tensor([1] * len(photos)))
            return make_batch(features, self.captions)

    batch = NameSwaps(network, 0.3).batch(Data(), range(60))
    written = network.name_of[batch.targets[1::4]]
    nearest = network.scorer(batch.features).probability.argmax(dim=1)
    swapped = written != 0
    assert 8 < swapped.sum() < 30
    assert torch.equal(nearest[swapped], written[swapped])
    assert (nearest[~swapped] == 1).all()

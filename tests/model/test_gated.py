import random
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import cross_entropy

import capnet
from benchmarks.plain_search import plain_search
from capnet.decoding import DecodingOptions, search
from capnet.model import ModelConfig, build_model
from capnet.model.folder import load_model
from capnet.training.batches import make_batch
from capnet.training.loss import drawn_logprobs, merge_batch, word_loss
from tests.support import draw, draw_dataset
from tests.training.test_learning import accuracy

WORDS = torch.tensor([[1, 5, 6, 7], [1, 8, 4, 4]])


def model(**more):
    torch.manual_seed(0)
    sizes = {
        "embedding": 8,
        "hidden": 8,
        "image": 5,
        "feed_forward": (6,),
        "attention_heads": 2,
        "word_hints": True,
    }
    network = build_model(ModelConfig(architecture="gated", **sizes | more), 19, 3)
    for parameter in network.requires_grad_(False).parameters():
        parameter.normal_()
    network.hints.lexicon.normal_()
    return network.eval()


def test_patches_change_the_words_and_never_reach_the_lstm():
    network, features, read = model(), torch.randn(2, 50, 3), []
    network.language.register_forward_hook(lambda _, inputs, output: read.append(output[0]))
    other = torch.cat([features[:, :1], torch.randn(2, 49, 3)], dim=1)
    assert not torch.allclose(network(features, WORDS), network(other, WORDS))
    network(torch.randn(2, 50, 3), WORDS)
    assert torch.equal(read[0], read[1])
    assert torch.equal(read[0], read[2])


def test_a_batch_of_uneven_captions_gives_what_each_gives_alone():
    network, features = model(), torch.randn(3, 50, 3)
    captions = [[[1, 5, 2]], [[1, 6, 7, 8, 2], [1, 9, 2], [1, 4, 4, 2]], [[1, 7, 7, 7, 7, 2]]]
    alone = [
        network(photo[None], torch.tensor([ids[:-1]]))[0]
        for photo, own in zip(features, captions, strict=True)
        for ids in own
    ]
    together = network.logits(*merge_batch(network, make_batch(features, captions)))
    torch.testing.assert_close(together, torch.cat(alone), atol=1e-4, rtol=1e-4)


def test_the_search_with_attention_equals_a_plain_one():
    network, features, options = model(), torch.randn(12, 50, 3), DecodingOptions(max_length=6)
    found = [ranked[0].words for ranked in search(network, features, options)]
    assert found == [plain_search(network, photo, options) for photo in features]
    assert len(set(found)) > 2


def test_the_cpus_own_gradient_is_autograds():
    network, features = model().requires_grad_(True), torch.randn(2, 50, 3)
    batch = make_batch(features, [[[1, 5, 6, 2]] * 50, [[1, 7, 2], [1, 8, 9, 9, 2]] * 30])
    logits = network.logits(*merge_batch(network, batch))
    expected = cross_entropy(logits, batch.targets, reduction="sum", label_smoothing=0.1)
    losses = word_loss(network, batch, 0.1), expected
    ours, plain = (torch.autograd.grad(loss / 100, list(network.parameters())) for loss in losses)
    torch.testing.assert_close((losses[0], *ours), (losses[1], *plain), atol=1e-3, rtol=1e-3)


def test_reward_training_differentiates_the_distribution_that_it_draws_from():
    network, features = model(), torch.randn(1, 50, 3)
    for parameter in network.parameters():  # so that several words are likely, whatever the seed
        parameter /= 3
    options = DecodingOptions(sample=True, beam=1000, n_best=1000, top_k=3, max_length=1)
    network.bias[2] = -99
    counts = Counter(each.words[0] for each in search(network, features, options)[0])
    batch = make_batch(features, [[[1, word] for word in counts]])
    ours = drawn_logprobs(network, batch, top_k=3).exp().tolist()
    assert ours == pytest.approx([count / 1000 for count in counts.values()], abs=0.05)
    assert (len(ours), sum(ours)) == (3, pytest.approx(1))


def test_a_hint_favours_the_word_nearest_the_photo():
    network = model()
    photo = network.hints.lexicon[11].float()
    network.hints.lexicon.copy_(torch.nn.functional.normalize(network.hints.lexicon.float()))
    network.hints.weight.zero_()
    network.hints.bias.fill_(1e4)
    assert network(photo[None], WORDS[:1])[0].argmax(dim=1).tolist() == [11] * 4


def test_finetuning_gives_new_words_their_hints(gated, tmp_path):
    draw_dataset(tmp_path, 20, colours=("yellow",))
    overrides = {"init": str(gated.folder), "training.epochs": 1}
    capnet.train("finetune", data=tmp_path, out=tmp_path / "run", overrides=overrides)
    before, after = (load_model(f).network.hints.lexicon for f in (gated.folder, tmp_path / "run"))
    assert torch.equal(after[:-1], before)
    assert float(after[-1].norm()) == pytest.approx(1, abs=0.01)


def test_tying_saves_one_table():
    tied, apart = (sum(p.numel() for p in model(tied=t).parameters()) for t in (True, False))
    assert apart - tied == 19 * 8


def test_it_learns_colour_and_shape(gated, tmp_path):
    assert accuracy(gated.folder, tmp_path) >= 0.9


def test_each_word_has_a_map_that_follows_the_subject(gated):
    captioner, maps = capnet.Captioner.load(gated.folder), []
    for left in (0, 32):
        picture = Image.new("RGB", (64, 64), "white")
        picture.paste(draw("red", "square", random.Random(1)).resize((32, 64)), (left, 0))
        words, grids = zip(*captioner.attention(picture), strict=True)
        assert words == captioner.caption(picture)[0].words
        assert np.sum(grids, axis=(1, 2)) == pytest.approx(1, abs=1e-4)
        maps.append(np.mean(grids, axis=0))
    change = maps[0] - maps[1]
    assert change[:, :3].sum() * change[:, 4:].sum() < 0
    assert abs(change[:, :3].sum()) > 3 * abs(change[:3].sum())


def test_a_model_or_encoder_without_patches_says_so(trained, cli, config, shapes, tmp_path):
    with pytest.raises(capnet.CapnetError, match="no attention"):
        capnet.Captioner.load(trained.folder).attention(Image.new("RGB", (9, 9)))
    gated = ["model.architecture=gated", "model.embedding=32", "model.attention_heads=2"]
    result = cli("train", config, "--data", shapes, "--out", tmp_path, "--set", *gated)
    assert "tiny gives no patches" in result.err

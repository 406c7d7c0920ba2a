import pytest
import torch

from capnet.model import ModelConfig, Rows, build_model
from capnet.model.parts import Dropout

WORDS = torch.tensor([[1, 5, 6, 7], [1, 8, 4, 0]])
OWNER = torch.arange(2)


def model(architecture):
    torch.manual_seed(0)
    config = ModelConfig(
        architecture=architecture, embedding=6, hidden=7, image=5, feed_forward=(8, 4)
    )
    config = config.model_copy(update={"dropout": 0, "inner_dropout": 0})
    return build_model(config, 9, 3).eval()


@pytest.mark.parametrize(("architecture", "sees"), [("merge", False), ("inject", True)])
def test_only_the_inject_lstm_sees_the_image(architecture, sees):
    network = model(architecture)
    one, other = torch.randn(2, 2, 3)
    assert not torch.allclose(network(one, WORDS), network(other, WORDS))
    state, other_state = (network.read(WORDS, None, network.see(x), OWNER)[1] for x in (one, other))
    assert torch.equal(torch.cat(state), torch.cat(other_state)) != sees


@pytest.mark.parametrize("architecture", ["merge", "inject"])
def test_training_in_one_pass_equals_decoding_word_by_word(architecture):
    network, features = model(architecture), torch.randn(2, 3)
    sight, state, steps = network.see(features), None, []
    for word in WORDS.split(1, dim=1):
        states, state = network.read(word, state, sight, OWNER)
        steps.append(network.logits(network.merge(sight, states[:, 0], Rows(OWNER, 1))))
    torch.testing.assert_close(network.train()(features, WORDS), torch.stack(steps, 1))


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(20001, 4))
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 4, abs=0.015)
    assert Dropout(0.25).eval()(torch.ones(9)).tolist() == [1] * 9

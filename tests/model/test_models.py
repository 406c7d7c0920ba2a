import pytest
import torch

from capnet.model import ModelConfig, build_model
from capnet.model.parts import Dropout

WORDS = torch.tensor([[1, 5, 6, 7], [1, 8, 4, 0]])


def model(architecture):
    torch.manual_seed(0)
    config = ModelConfig(
        architecture=architecture, embedding=6, hidden=7, image=5, feed_forward=(8, 4)
    )
    return build_model(config, 9, 3).eval()


@pytest.mark.parametrize(("architecture", "sees"), [("merge", False), ("inject", True)])
def test_only_the_inject_lstm_sees_the_image(architecture, sees):
    network = model(architecture)
    (logits, state), (other_logits, other_state) = (
        network(network.image(torch.randn(2, 3)), WORDS) for _ in range(2)
    )
    assert not torch.allclose(logits, other_logits)
    assert torch.equal(torch.cat(state), torch.cat(other_state)) != sees


@pytest.mark.parametrize("architecture", ["merge", "inject"])
def test_one_pass_equals_word_by_word(architecture):
    network = model(architecture)
    image = network.image(torch.randn(2, 3))
    state, steps = None, []
    for word in WORDS.split(1, dim=1):
        logits, state = network(image, word, state)
        steps.append(logits)
    whole, _ = network(image, WORDS, keep=WORDS > 0)
    torch.testing.assert_close(whole, torch.cat(steps, 1)[WORDS > 0])


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(20001, 4))
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 4, abs=0.015)
    assert Dropout(0.25).eval()(torch.ones(9)).tolist() == [1] * 9

import pytest
import torch

from capnet.model import ModelConfig, build_model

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

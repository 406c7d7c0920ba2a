import pytest
import torch

from capnet.model import ModelConfig, RowLayout, build_model

WORDS = torch.tensor([[1, 5, 6, 7], [1, 8, 4, 0]])
PHOTO = torch.arange(2)


each_language = pytest.mark.parametrize(
    ("language", "layers"), [("lstm", 1), ("lstm", 2), ("gru", 1), ("gru", 2), ("transformer", 2)]
)


def model(architecture, **more):
    torch.manual_seed(0)
    config = ModelConfig(
        architecture=architecture, embedding=6, hidden=7, image=5, feed_forward=(8, 4), **more
    )
    config = config.model_copy(update={"dropout": 0, "inner_dropout": 0})
    return build_model(config, 9, 3).eval()


@each_language
@pytest.mark.parametrize(("architecture", "sees"), [("merge", False), ("inject", True)])
def test_only_the_inject_language_encoder_sees_the_image(architecture, sees, language, layers):
    network = model(architecture, language=language, layers=layers)
    one, other = torch.randn(2, 2, 3)
    assert not torch.allclose(network(one, WORDS), network(other, WORDS))
    state, other_state = (
        network.encode_words(WORDS, None, network.encode_image(x), PHOTO)[1] for x in (one, other)
    )
    assert torch.equal(state, other_state) != sees


@each_language
@pytest.mark.parametrize("architecture", ["merge", "inject"])
def test_training_in_one_pass_equals_decoding_word_by_word(architecture, language, layers):
    network, features = model(architecture, language=language, layers=layers), torch.randn(2, 3)
    image, state, steps = network.encode_image(features), None, []
    for word in WORDS.split(1, dim=1):
        states, state = network.encode_words(word, state, image, PHOTO)
        steps.append(network.logits(image, network.merge(image, states[:, 0], RowLayout(PHOTO, 1))))
    torch.testing.assert_close(network.train()(features, WORDS), torch.stack(steps, 1))

"""The rule for details and the keywords, for photos whose chances the test sets."""

import itertools
import math
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize

from capnet.decoding import DecodingOptions, Search, Steering
from capnet.model import ModelConfig, build_model
from capnet.naming import details, naming_for
from capnet.naming.evidence import named_evidence
from capnet.text.names import NameList
from capnet.text.tokens import Tokenizer
from capnet.text.vocabulary import Vocabulary
from capnet.training.presence import implied_words

NAMES = NameList(
    f"{name}\t{name}s\ta\tcount\t{broader}\t{family}\t{synonyms}"
    for name, broader, family, synonyms in [
        ("animal", "", "animal", ""),
        ("dog", "animal", "animal", ""),
        ("beagle", "dog", "animal", ""),
        ("otter", "animal", "animal", ""),
        ("beaver", "animal", "animal", ""),
        ("couch", "", "thing", "sofa"),
        ("person", "", "person", ""),
        ("child", "person", "person", ""),
    ]
)
LEARNT = "a on red sits sitting animal dog dogs couch sofa person man child .".split()
REPEAT = details.GAIN * math.log(details.FLOOR / details.THRESHOLD)


def random_network(punctuation=False):
    torch.manual_seed(0)
    sizes = {"embedding": 8, "hidden": 8, "image": 5, "feed_forward": (6,)}
    config = ModelConfig(architecture="gated", word_hints=True, open_vocabulary=True, **sizes)
    vocabulary = Vocabulary(LEARNT, Tokenizer(punctuation=punctuation), NAMES)
    network = build_model(config, vocabulary, 64).eval().requires_grad_(False)
    vectors = torch.randn(len(NAMES), 64)
    vectors[NAMES.forms["beaver"]] = vectors[NAMES.forms["otter"]] + 0.3 * torch.randn(64)
    network.scorer.set_vectors(normalize(vectors))
    return network


def photo(network, chances, masses=()):
    evidence = naming_for(network).evidence(torch.randn(1, 64), Steering())
    chance, mass = torch.zeros_like(evidence.chance), torch.zeros_like(evidence.names.mass)
    for word, value in chances.items():
        chance[0, network.vocabulary.encode([word])] = value
    for name, value in dict(masses).items():
        mass[0, NAMES.forms[name]] = value
    return replace(evidence, chance=chance, names=evidence.names._replace(mass=mass))


def bonus(network, evidence, so_far, word):
    tokens, first = (
        torch.tensor([network.vocabulary.encode([*so_far.split(), word])]),
        torch.tensor([0]),
    )
    columns = network.columns(evidence.image, tokens, first[:, None])
    logprobs = torch.full((1, network.learnt + evidence.image.slot_tokens.shape[1]), -30.0)
    logprobs[0, columns[0, -1]] = 0
    table = naming_for(network).guide(evidence).bonus(logprobs, columns[:, :-1], first)
    return float(table[0, columns[0, -1]])


def test_a_word_gains_above_the_threshold_and_loses_below_it():
    network = random_network()
    evidence = photo(network, {"red": 1.5 * details.THRESHOLD, "sits": details.THRESHOLD / math.e})
    assert bonus(network, evidence, "a", "red") == pytest.approx(details.GAIN * math.log(1.5))
    assert bonus(network, evidence, "a dog", "sits") == pytest.approx(-details.GAIN)
    assert bonus(network, evidence, "a dog", "on") == bonus(network, evidence, "a dog on", "a") == 0


def test_of_two_sure_names_for_the_subject_the_narrower_gains_more():
    network, sure = random_network(), {"animal": 1, "dog": 1, "beagle": 1}
    gains = [bonus(network, photo(network, sure, sure), "a", name) for name in sure]
    assert bonus(network, photo(network, sure), "a", "beagle") < gains[0] < gains[1] < gains[2]


@pytest.mark.parametrize(
    ("so_far", "word", "is_repeat"),
    [
        ("a red dog on a", "red", True),
        ("a beagle on a", "dog", True),
        ("a dog on a", "beagle", True),
        ("a dog on", "dogs", True),
        ("a couch on a", "sofa", True),
        ("a man on a", "man", True),
        ("a child on", "childs", True),
        ("a beagle on a", "otter", False),
        ("a man on a", "child", False),
        ("a dog . a", "dog", False),
    ],
)
def test_a_thing_that_the_sentence_has_named_has_no_second_chance(so_far, word, is_repeat):
    network = random_network()
    evidence = photo(network, dict.fromkeys(network.vocabulary.words, 1.0))
    right = REPEAT if is_repeat else -details.GAIN * math.log(details.THRESHOLD)
    assert bonus(network, evidence, so_far, word) == pytest.approx(right)


def test_own_photos_are_not_judged_and_a_paragraph_is_only_kept_from_repeating_a_name():
    plain, with_stops = random_network(), random_network(punctuation=True)
    own, other = photo(plain, {}), photo(with_stops, {})
    own = replace(own, image=replace(own.image, is_own=torch.tensor([True])))
    assert bonus(plain, own, "a", "red") == bonus(plain, own, "a dog on a", "dog") == 0
    assert bonus(with_stops, other, "a red dog on a", "red") == 0
    assert bonus(with_stops, other, "a dog on a", "dog") == pytest.approx(REPEAT)


def test_a_caption_may_end_on_a_rare_name_and_not_on_a_function_word():
    network = random_network()
    dog, couch, a, on = network.vocabulary.encode(["dog", "couch", "a", "on"])
    network.rarity[couch] = details.RARE + 1
    evidence = photo(network, {})
    logprobs = torch.full((4, network.learnt + evidence.image.slot_tokens.shape[1]), -30.0)
    logprobs[:, on], logprobs[:, Vocabulary.END] = -0.5, torch.tensor([-9, -9, -9, -math.inf])
    words, first = torch.tensor([[couch], [dog], [a], [couch]]), torch.zeros(4, dtype=torch.long)
    ends = naming_for(network).guide(evidence).bonus(logprobs, words, first)[:, Vocabulary.END]
    assert ends.tolist() == pytest.approx([8.5 - details.EARLY_END, 0, REPEAT, 0], abs=1e-4)


def test_the_guided_search_finds_the_best_of_all_captions_and_reports_its_plain_logprob():
    network, words = random_network(), ["a", "red", "dog", "beagle", "couch"]
    evidence = photo(network, {"red": 0.1, "dog": 1, "beagle": 1, "couch": 0.95}, {"beagle": 1})
    encode, image = network.vocabulary.encode, evidence.image

    def logprob(caption):
        ids = torch.tensor([[Vocabulary.START, *encode(caption), Vocabulary.END]])
        logprobs = network.sentence_logits(image, ids[:, :-1]).log_softmax(dim=2)
        columns = network.columns(image, ids[:, 1:], torch.tensor([[0]]))
        return float(logprobs.gather(2, columns[..., None]).sum())

    def score(caption):
        bonuses = (
            bonus(network, evidence, " ".join(caption[:i]), w) for i, w in enumerate(caption)
        )
        return logprob(caption) + sum(bonuses)

    network.bias[Vocabulary.END] = 3  # so that a caption at the length limit ends
    captions = list(itertools.product(words, repeat=2))
    options = DecodingOptions(beam=25, min_length=2, max_length=2, length_penalty=0)
    others = Steering(banned=tuple(encode(set(network.vocabulary.words) - set(words))))
    guide = naming_for(network).guide(evidence)
    ((best,),) = Search(network, evidence.features, options, others, image, guide).run()
    expected = max(captions, key=score)
    assert expected != max(captions, key=logprob)
    assert best.words == tuple(encode(expected))
    assert (best.score, best.logprob) == pytest.approx(
        (score(expected), logprob(expected)), abs=1e-4
    )


def test_a_photo_is_guided_alike_in_any_batch():
    network, features = random_network(), torch.randn(6, 64)
    network.presence.output.weight.normal_()
    naming, options = naming_for(network), DecodingOptions(length_penalty=0)

    def captions(photos):
        evidence = naming.evidence(photos, Steering())
        search = Search(
            network, photos, options, Steering(), evidence.image, naming.guide(evidence)
        )
        return [best.words for (best,) in search.run()]

    alone = [captions(photo[None])[0] for photo in features]
    assert captions(features) == alone
    assert len(set(alone)) > 2


def test_an_open_name_takes_the_presence_of_the_nearest_learnt_name_above_it():
    network, features = random_network(), torch.randn(1, 64)
    otter, beagle, dog, animal = network.vocabulary.encode(["otter", "beagle", "dog", "animal"])
    image = network.encode_image(features)
    image.name_mass[:], image.presence[0, dog], image.presence[0, animal] = 0.5, 2, -3
    assert named_evidence(network, features, image).chance[0, otter] == pytest.approx(0.5)
    network.chance_weights[2, 1] = 1
    chance = named_evidence(network, features, image).chance[0]
    assert chance[[beagle, otter]].tolist() == pytest.approx(
        [1 / (1 + math.exp(x)) for x in (-2, 3)]
    )


def test_keywords_are_distinct_and_stop_where_none_is_likely():
    network = random_network()
    chances = {
        "beagle": 0.75,
        "dog": 0.9,
        "otter": 0.2,
        "beaver": 0.15,
        "couch": 0.8,
        "child": 0.001,
    }
    masses = {"child": 0.5, "beagle": 0.3, "dog": 0.3, "otter": 0.1, "beaver": 0.05}
    caption = "a beagle on a sofa".split()
    (found,) = naming_for(network).keywords(photo(network, chances, masses), [caption], 50)
    assert list(found) == ["beagle", "couch", "otter"]
    assert list(found.values()) == pytest.approx([1, 0.8, 0.2])


@pytest.mark.parametrize(
    ("word", "implied"),
    [
        ("sits", "sits sitting"),
        ("beagle", "dog animal"),
        ("beagles", "dog dogs animal"),
        ("sofa", "couch sofa"),
        ("man", "man person"),
        ("person", "person"),
    ],
)
def test_a_word_implies_its_other_forms_and_what_is_broader(word, implied):
    vocabulary = Vocabulary(LEARNT, names=NAMES)
    (token,) = vocabulary.encode([word])
    assert set(vocabulary.decode(implied_words(vocabulary)[token])) == set(implied.split())

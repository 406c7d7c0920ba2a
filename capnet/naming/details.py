"""The rule for details: in the search, a word earns its place by its chance of being true.

docs/open-vocabulary.md has the ablation of each number here.
"""

import math

import torch
from torch import Tensor

from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.naming.evidence import Evidence
from capnet.runtime.devices import indices, to_device
from capnet.text.english import is_link
from capnet.text.gender import NEUTRAL
from capnet.text.style import MARKS, SENTENCE_ENDS
from capnet.text.vocabulary import Vocabulary

THRESHOLD = 0.44  # a word with a higher chance raises a caption's score, and any other lowers it
GAIN = 2.3  # nats for each factor of e in a word's chance
FLOOR = 0.02  # no chance counts as less than this
OBJECT_THRESHOLD = 0.6  # below it, a thing that the model has learnt costs more than another word
OBJECT_GAIN = 3.0  # that many more nats for each factor of e
SUBJECT_GAIN = 4.5  # nats for a sure and exact name of anything but a person
RARE = 7.0  # the rarity of a name that about one training photo in 1,000 has
EARLY_END = 2.6  # nats for ending on such a name, where the model would go on with a link word

# These claim nothing by themselves.
FUNCTION_WORDS = frozenset(
    "a an the some its their that is are has and while of in on at to with by for from 's".split()
)
CHECKED = 16  # of a hypothesis's best next words; the others cannot enter a usual beam


class WordRules:
    """What the rule needs to know of each token, whatever the photo."""

    def __init__(self, network: OpenVocabularyModel) -> None:
        vocabulary, names, device = network.vocabulary, network.names, network.name_of.device
        free = {*FUNCTION_WORDS, *MARKS, *Vocabulary.MARKERS}
        self.is_claim = indices([token not in free for token in vocabulary.tokens], device) > 0
        self.writes_paragraphs = vocabulary.tokenizer.punctuation
        if self.writes_paragraphs:  # they may repeat any word but a name
            self.is_claim &= network.name_of != NO_NAME
        self.is_stop = indices([token in SENTENCE_ENDS for token in vocabulary.tokens], device) > 0
        # Two tokens say the same thing if their spans overlap: a name's span holds its kinds'.
        # But "a man and a child" are two people, so a person's name has a span to itself. So has
        # any other word, and one such as "man" that shares its name with "woman".
        name, tokens = network.name_of.clamp(min=0), torch.arange(len(vocabulary), device=device)
        is_name = indices([token not in NEUTRAL for token in vocabulary.tokens], device) > 0
        is_name &= network.name_of != NO_NAME
        self.is_thing = is_name & (indices([n.family != "person" for n in names], device)[name] > 0)
        alone = len(names) + name.where(is_name, len(names) + tokens)
        own_spans = torch.stack([alone, alone + 1])
        self.spans = network.scorer.spans[:, name].where(self.is_thing, own_spans)
        rarity = to_device(torch.from_numpy(network.token_rarity()), device)
        self.is_rare_thing = self.is_thing & (rarity > RARE)
        links = [i for i, word in enumerate(vocabulary.learnt_tokens) if is_link(word, names)]
        self.links = indices(links, device)


class DetailGuide:
    """The search's guide. Its tables have a row for each photo, and the columns of the logits."""

    def __init__(self, network: OpenVocabularyModel, rules: WordRules, evidence: Evidence) -> None:
        slots = evidence.image.slot_tokens
        assert slots is not None
        learnt = torch.arange(network.learnt, device=slots.device).expand(len(slots), -1)
        self._tokens, self._rules = torch.cat([learnt, slots], dim=1), rules
        self.headroom = GAIN * math.log(1 / THRESHOLD)
        chance, names = evidence.chance.gather(1, self._tokens), network.name_of[self._tokens]
        merit = network.scorer.merit(evidence.names.mass).gather(1, names.clamp(min=0)).exp()
        chance = chance.clamp(min=FLOOR)
        worth = GAIN * (chance / THRESHOLD).log()
        is_object = rules.is_thing[self._tokens] & (self._tokens < network.learnt)
        worth += OBJECT_GAIN * (chance / OBJECT_THRESHOLD).log().clamp(max=0) * is_object
        worth += SUBJECT_GAIN * merit * rules.is_thing[self._tokens]
        # The chances know nothing of a fine-tuned model's own photos, or of paragraphs.
        assert evidence.image.is_own is not None
        self._is_judged = ~evidence.image.is_own[:, None] & (not rules.writes_paragraphs)
        self._worth = worth * (rules.is_claim[self._tokens] & self._is_judged)
        self._least = GAIN * math.log(FLOOR / THRESHOLD)  # the worth of a word with no chance
        self._repeat = self._least * (self._is_judged | rules.writes_paragraphs)

    def bonus(self, logprobs: Tensor, words: Tensor, photo: Tensor) -> Tensor:
        """A word that says again what its sentence has said counts as having no chance."""
        bonus, rules = self._worth.index_select(0, photo), self._rules
        best = (logprobs + bonus).topk(min(CHECKED, bonus.shape[1])).indices
        said, following = (self._tokens[photo[:, None], columns] for columns in (words, best))
        stops = rules.is_stop[said].float().cumsum(dim=1)
        is_said = rules.is_claim[said] & (stops == stops[:, -1:])
        (start, end), (new_start, new_end) = rules.spans[:, said], rules.spans[:, following]
        overlaps = (new_start[..., None] < end[:, None]) & (start[:, None] < new_end[..., None])
        is_repeat = (overlaps & is_said[:, None]).any(dim=2)
        exact = self._repeat[photo].where(is_repeat, bonus.gather(1, best))
        bonus.scatter_(1, best, exact)
        if words.shape[1]:
            ending = self._ending(logprobs, said[:, -1])
            bonus[:, Vocabulary.END] = ending * self._is_judged[photo, 0]
        return bonus

    def _ending(self, logprobs: Tensor, last: Tensor) -> Tensor:
        """People seldom stop at a name, so the model would invent a scene for an unfamiliar one."""
        goes_on = logprobs.index_select(1, self._rules.links).logsumexp(dim=1)
        ends = logprobs[:, Vocabulary.END]
        may_end = self._rules.is_rare_thing[last] & (ends > -math.inf)
        lift = (goes_on - EARLY_END - ends).clamp(min=0).masked_fill(~may_end, 0)
        return lift.masked_fill(~self._rules.is_claim[last], self._least)

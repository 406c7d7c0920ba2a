"""Calibrating each word's chance on dev: a logistic regression for each class of word."""

import copy
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from capnet.model import CaptionModel
from capnet.model.open_vocabulary import NO_NAME, OpenVocabularyModel
from capnet.naming.details import WordRules
from capnet.naming.evidence import chance_inputs, word_classes
from capnet.training.calibration import fit_logistic
from capnet.training.presence import implied_words
from capnet.training.splits import CaptionedData

_BATCH = 32
_LEAST_LOG_ODDS = -4.0  # a word that is less likely is never a close call
_PENALTY = 3.0


@torch.no_grad()
def fit_chances(
    network: CaptionModel,
    start: Mapping[str, Tensor],
    dev: Sequence[CaptionedData],
    labelled: Sequence[CaptionedData],
) -> None:
    """`start` holds the network's buffers at the start of the run, which the fit is drawn to."""
    if not isinstance(network, OpenVocabularyModel):
        return
    was_training = network.training
    rows = list(_candidates(network.eval(), dev, labelled))
    network.train(was_training)
    inputs, classes, outcomes = (torch.cat(column) for column in zip(*rows, strict=True))
    uncalibrated = torch.eye(inputs.shape[1])[0]  # the stored weights are added to these
    for number, first in enumerate(start["chance_weights"].cpu()):
        weights, chosen = first + uncalibrated, classes == number
        if 0 < outcomes[chosen].sum() < chosen.sum():
            fit_logistic(weights, inputs[chosen], outcomes[chosen], _PENALTY)
        network.chance_weights[number] = (weights - uncalibrated).to(network.chance_weights)


def _candidates(
    network: OpenVocabularyModel, dev: Sequence[CaptionedData], labelled: Sequence[CaptionedData]
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For each photo's likely words: their inputs, their classes and whether they are true."""
    implied, classes = implied_words(network.vocabulary), word_classes(network).cpu()
    meanings, scorer = network.name_of.cpu(), copy.deepcopy(network.scorer).cpu()
    is_judged = WordRules(network).is_claim.cpu()
    # An open name's two forms have the same inputs.
    is_judged &= (classes < 2) | (network.is_plural.cpu() == 0)
    for split in (*dev, *labelled):
        for photos in split.groups(_BATCH):
            image = network.encode_image(split.features(photos))
            tables = torch.broadcast_tensors(*(t.cpu() for t in chance_inputs(network, image)))
            log_odds, _, _, mass, *_ = tables
            for row, photo in enumerate(photos):
                tokens = (is_judged & (log_odds[row] > _LEAST_LOG_ODDS)).nonzero()[:, 0]
                said = list({token for caption in split.captions[photo] for token in caption})
                mentioned, names = meanings[said], meanings[tokens, None]
                mentioned, is_name = mentioned[mentioned != NO_NAME], names[:, 0] != NO_NAME
                is_broader = scorer.covers(names, mentioned)
                is_narrower = scorer.covers(mentioned, names) & ~is_broader
                is_true = torch.isin(tokens, torch.tensor([w for t in said for w in implied[t]]))
                is_open = classes[tokens] == 2
                # A reference that says "dog" does not tell whether "beagle" is true.
                is_known = ~(is_name & is_narrower.any(dim=1))
                if split in labelled:  # a label tells only what the photo is mainly of
                    is_true = is_broader.any(dim=1)
                    is_known &= is_name & (mass[row, tokens].logit() > _LEAST_LOG_ODDS)
                else:
                    is_true |= is_open & is_broader.any(dim=1)
                    is_known |= is_true | ~is_open
                known = tokens[is_known]
                inputs = torch.stack([table[row, known] for table in tables], dim=1)
                yield inputs, classes[known], is_true[is_known].float()

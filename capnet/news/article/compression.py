"""Shortening a clause or a noun phrase by dropping parts that its grammar does not need."""

import re
from collections.abc import Callable, Iterator

from capnet.news.article.reading import Article
from capnet.news.language import Doc, Token

FINITE = ("VBD", "VBP", "VBZ", "MD")

_ASIDES = ("appos", "relcl", "acl", "advcl")
_CONDITIONS = frozenset("if unless whether than as that so until had".split())
_COMPLEMENTS = frozenset("of to into as than from with for between about against".split())
_HEDGES = frozenset(
    "only hardly barely scarcely rarely nearly allegedly reportedly possibly probably likely "
    "supposedly falsely wrongly mistakenly partly partially apparently potentially".split()
)
_OBJECTS = ("dobj", "attr", "acomp", "oprd")
_CONNECTIVES = frozenset(
    "however also thus therefore then instead again too so moreover furthermore meanwhile finally "
    "nevertheless nonetheless similarly likewise additionally consequently indeed yet still "
    "conversely rather first second third next".split()
)
_CONNECTIVE_PHRASE = re.compile(
    r"for (example|instance)|in (addition|fact|contrast|turn|other words|general|particular)"
    r"|as a result|on the other hand|of course",
    re.IGNORECASE,
)
_CUT_SHORT = re.compile(r"[;:\u2014=\u2022|\[\]()]|--| [\u2013-] |[.!?] .*[!?]$|\?|^including")
_QUOTES = re.compile('["\u201c\u201d]')

Positions = frozenset[int]  # tokens, by their place in the passage


def shortenings(head: Token, importance: Callable[[Token], float]) -> Iterator[Positions]:
    """`head`'s subtree, then the same with one part less each time, the least important first."""
    tokens = list(head.subtree)
    kept = frozenset(token.i for token in tokens) - _bracketed(head)
    parts = []
    for token in tokens:
        if token != head and token.i in kept:
            part = _with_conjunction(token)
            if _is_connective(token):
                kept -= part
            elif _is_optional(token, head):
                parts.append(part)
    parts += [_with_conjunction(c) for c in head.rights if c.dep_ == "conj" and _is_last(c)]
    importances = {token.i: importance(token) for token in tokens}
    yield kept
    while free := [part & kept for part in parts if _is_detachable(part & kept, kept, head.doc)]:
        kept -= min(free, key=lambda part: sum(importances[i] for i in part) / len(part))
        yield kept


def _is_detachable(part: Positions, kept: Positions, passage: Doc) -> bool:
    """Whether it is at either end, an aside before the verb, or an adverb.

    Dropping any other part breaks the sentence if the parse is wrong.
    """
    words = [i for i in sorted(part) if not passage[i].is_punct]
    if not words:
        return False
    quotes_before = sum(bool(_QUOTES.match(passage[i].text)) for i in kept if i < words[0])
    if quotes_before % 2:  # it is inside a quotation
        return False
    rest = [i for i in kept - part if not passage[i].is_punct]
    if not rest or words[-1] < min(rest) or words[0] > max(rest):
        return bool(rest)
    around = {passage[words[0] - 1].text, passage[words[-1] + 1].text}
    if around == {","}:  # elsewhere than before the verb, one of the commas may be a list's
        return passage[min(words[-1] + 2, len(passage) - 1)].tag_ in FINITE
    return len(words) == 1 and passage[words[0]].pos_ == "ADV"


def to_text(article: Article, head: Token, kept: Positions) -> str | None:
    """The kept words as text, without a full stop. None if the cuts have broken it."""
    passage, text, last, named = head.doc, "", None, set()
    tokens = [passage[i] for i in sorted(kept)]
    while tokens and not tokens[-1].text.strip(",.!:;"):
        tokens.pop()
    if not tokens or _is_unfinished(tokens, kept):
        return None
    for token in tokens:
        if token.text == "," and not _needs_comma(token, kept):
            continue
        form = article.form(token)
        form = token.text if form in named or form in text else form
        named.add(form)
        if last is not None and token.i != last.i + 1:
            if last.lower_ in ("a", "an") or "-" in (last.text, token.text):
                return None
            if not (token.is_right_punct or token.text in ",." or token.tag_ == "POS"):
                text += " "
        elif last is not None:
            text += last.whitespace_
        is_common = token.is_sent_start and token.pos_ != "PROPN" and form == token.text.title()
        text += form.lower() if is_common else form
        last = token
    text = text.strip(" ,")
    quotes = len(_QUOTES.findall(text))
    unpaired = quotes % 2 or text.count("\u201c") != text.count("\u201d")
    return None if unpaired or _CUT_SHORT.search(text) or not text[:1].isalnum() else text


def _is_unfinished(tokens: list[Token], kept: Positions) -> bool:
    """It ends on a word such as "and" or "the", or has a list that has lost its "and"."""

    def joined(conjunct: Token) -> bool:
        links = (c for other in conjunct.conjuncts for c in other.children if c.dep_ == "cc")
        return any(link.i in kept for link in links)

    listed = [token for token in tokens if token.dep_ == "conj" and token.head.i in kept]
    return tokens[-1].tag_ in ("CC", "DT", "IN", "TO", "PRP$") or not all(map(joined, listed))


def _is_optional(token: Token, top: Token) -> bool:
    head, role = token.head, token.dep_
    if head.pos_ in ("NOUN", "PROPN"):
        if token.i < head.i or token.ent_iob_ == "I":
            return False
        if role == "prep":
            return token.lower_ not in _COMPLEMENTS or _is_set_apart(token)
        # In "a way to vote" and "a side that few see", the noun needs what follows it.
        return role in _ASIDES and (head == top or _is_set_apart(token)) and not _is_listed(token)
    if head.pos_ not in ("VERB", "AUX"):
        return False
    if role == "advcl":
        is_condition = any(child.lower_ in _CONDITIONS for child in token.lefts)
        return _is_outside_core(token) and not is_condition
    if role in ("prep", "npadvmod"):
        return token.lower_ != "according" and (token.i < head.i or _is_adjunct(token))
    if role == "advmod":
        is_before_verb = token.i < head.i and head.dep_ != "amod"  # not "naturally occurring"
        return token.lower_.endswith("ly") and token.lower_ not in _HEDGES and is_before_verb
    return role == "conj" and _is_last(token)


def _is_outside_core(token: Token) -> bool:
    """Whether it precedes its verb, or follows one of the verb's complements."""
    complements = (*_OBJECTS, "prep", "agent", "xcomp", "ccomp")
    head = token.head
    return token.i < head.i or any(c.dep_ in complements and c.i < token.i for c in head.rights)


def _is_adjunct(token: Token) -> bool:
    return _is_outside_core(token) and (_is_set_apart(token) or token.lower_ not in _COMPLEMENTS)


def _is_set_apart(token: Token) -> bool:
    return bool(token.left_edge.i) and token.left_edge.nbor(-1).text == ","


def _is_listed(aside: Token) -> bool:
    """Its noun is not the last of a list, so its closing comma is also the list's."""
    later = (child for child in aside.head.rights if child.i > aside.i)
    return any(child.dep_ in ("conj", "appos") for child in later) and aside.head.dep_ == "conj"


def _is_last(conjunct: Token) -> bool:
    """Whether it is the second of two conjuncts, and can be dropped together with its "and"."""
    head = conjunct.head
    joined = [c for c in head.children if c.dep_ in ("cc", "preconj") and c.i < conjunct.i]
    shares = head.pos_ == "VERB" and not _is_outside_core(conjunct)  # "caught and ate the fish"
    return [c.lower_ for c in joined] == ["and"] and head.dep_ != "conj" and not shares


def _is_connective(token: Token) -> bool:
    """It ties the sentence to the one before, which a caption does not have."""
    if token.head.dep_ != "ROOT":
        return False
    if token.dep_ == "advmod":
        return token.lower_ in _CONNECTIVES
    words = " ".join(word.text for word in token.subtree if not word.is_punct)
    is_opening_conjunction = token.dep_ == "cc" and token.i < token.head.i
    return is_opening_conjunction or bool(_CONNECTIVE_PHRASE.fullmatch(words))


def _with_conjunction(token: Token) -> Positions:
    part = {word.i for word in token.subtree}
    if token.dep_ == "conj":
        part |= {c.i for c in token.head.rights if c.dep_ == "cc" and c.i < token.i}
    return frozenset(part)


def _bracketed(head: Token) -> set[int]:
    depth, inside = 0, set()
    for token in head.sent:
        depth += token.text in "(["
        if depth:
            inside.add(token.i)
        depth = max(0, depth - (token.text in ")]"))
    return inside


def _needs_comma(comma: Token, kept: Positions) -> bool:
    brackets = _bracketed(comma)
    last = next((i for i in reversed(range(comma.i)) if i not in brackets), None)
    if last in kept and comma.i + 1 in kept:
        return True
    # It also closes an aside, or an opening phrase, that is still there in part.
    for part in (comma.nbor(-1), *comma.nbor(-1).ancestors) if comma.i else ():
        before = part.left_edge.i - 1
        ends_here = part.right_edge.i in (comma.i - 1, comma.i) and part.i in kept
        opens = part.left_edge.is_sent_start and part.dep_ in ("prep", "advcl")
        is_aside = part.dep_ in _ASIDES and before in kept and comma.doc[before].text == ","
        if ends_here and (opens or is_aside):
            return True
    return False

"""Shortening a clause or a noun phrase by dropping parts that its grammar does not need."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from capnet.news.article.reading import Article, Token

_ASIDES = ("appos", "relcl", "acl", "advcl")
_CONDITIONS = frozenset("if unless whether than as that so until had".split())
_COMPLEMENTS = frozenset("of to into as than from with for between about against".split())
_HEDGES = frozenset(
    "only hardly barely scarcely rarely nearly allegedly reportedly possibly probably likely "
    "supposedly falsely wrongly mistakenly partly partially apparently potentially".split()
)
_OBJECTS = ("dobj", "attr", "acomp", "oprd")
_LINKS = frozenset(
    "however also thus therefore then instead again too so moreover furthermore meanwhile finally "
    "nevertheless nonetheless similarly likewise additionally consequently indeed yet still "
    "conversely first second third next".split()
)
_LINK_PHRASE = re.compile(
    r"for (example|instance)|in (addition|fact|contrast|turn|other words|general|particular)"
    r"|as a result|on the other hand|of course",
    re.IGNORECASE,
)
_CUT_SHORT = re.compile(r"[;:\u2014=\u2022|\[\]()]|--| [\u2013-] |[.!?] .*[.!?]$|\?")
_QUOTES = re.compile('["\u201c\u201d]')

Kept = frozenset[int]  # tokens, by their place in the passage


def shortenings(head: Token, worth: Callable[[Token], float]) -> Iterator[Kept]:
    """`head`'s subtree, then the same with one part less each time, the least worth first."""
    tokens = list(head.subtree)
    kept = frozenset(token.i for token in tokens) - _bracketed(head)
    parts = []
    for token in tokens:
        if token != head and token.i in kept:
            part = _with_conjunction(token)
            if _only_links(token):
                kept -= part
            elif _is_optional(token):
                parts.append(part)
    if head.dep_ == "conj" or any(child.dep_ == "conj" for child in head.rights):
        parts += [_with_conjunction(c) for c in head.rights if c.dep_ == "conj" and _is_last(c)]
    worths = {token.i: worth(token) for token in tokens}
    yield kept
    while parts := [part & kept for part in parts if part & kept]:
        kept -= min(parts, key=lambda part: sum(worths[i] for i in part) / len(part))
        yield kept


def written(article: Article, head: Token, kept: Kept) -> str | None:
    """The kept words as text, without a full stop. None if the cuts have left a scar."""
    passage, text, last, named = head.doc, "", None, set()
    for token in (passage[i] for i in sorted(kept)):
        if token.text == "," and not _needs_comma(token, kept):
            continue
        form = article.form(token)
        form = token.text if form in named or form in text else form
        named.add(form)
        if last is not None and token.i != last.i + 1:
            if last.lower_ in ("a", "an") or "-" in (last.text, token.text):
                return None
            text += " " * (not (token.is_right_punct or token.text in ",." or token.tag_ == "POS"))
        elif last is not None:
            text += last.whitespace_
        is_common = token.is_sent_start and token.pos_ != "PROPN" and form.istitle()
        text, last = text + (form.lower() if is_common else form), token
    text = text.strip(" ,")
    text = text if re.search(r"\b(\w\.){2,}$", text) else text.rstrip(" ,.!:;")
    quotes = len(_QUOTES.findall(text))
    unpaired = quotes % 2 or text.count("\u201c") != text.count("\u201d")
    return None if unpaired or _CUT_SHORT.search(text) or not text[:1].isalnum() else text


def _is_optional(token: Token) -> bool:
    head, role = token.head, token.dep_
    if head.pos_ in ("NOUN", "PROPN"):
        inside_name = token.ent_iob_ == "I" and token.i > head.i
        after = token.i > head.i and not inside_name
        return after and (role in _ASIDES or (role == "prep" and token.lower_ not in _COMPLEMENTS))
    if head.pos_ not in ("VERB", "AUX"):
        return False
    if role == "advcl":
        return not any(child.lower_ in _CONDITIONS for child in token.lefts) and _follows(token)
    if role in ("prep", "npadvmod"):
        return token.lower_ != "according" and (token.i < head.i or _is_adjunct(token))
    if role == "advmod":
        return token.lower_.endswith("ly") and token.lower_ not in _HEDGES and token.i < head.i
    return role == "conj" and _is_last(token)


def _follows(token: Token) -> bool:
    """Whether its verb has what it needs before it, or comes after it."""
    needs = (*_OBJECTS, "prep", "agent", "xcomp", "ccomp")
    head = token.head
    return token.i < head.i or any(c.dep_ in needs and c.i < token.i for c in head.rights)


def _is_adjunct(token: Token) -> bool:
    set_apart = token.left_edge.i and token.left_edge.nbor(-1).text == ","
    return _follows(token) and (bool(set_apart) or token.lower_ not in _COMPLEMENTS)


def _is_last(conjunct: Token) -> bool:
    """The second of two, which can go with its "and"."""
    head = conjunct.head
    joined = [c for c in head.children if c.dep_ in ("cc", "preconj") and c.i < conjunct.i]
    shares = head.pos_ == "VERB" and not _follows(conjunct)  # "caught and ate the fish"
    return [c.lower_ for c in joined] in (["and"], ["but"]) and head.dep_ != "conj" and not shares


def _only_links(token: Token) -> bool:
    """It ties the sentence to the one before, which a caption does not have."""
    if token.head.dep_ != "ROOT":
        return False
    if token.dep_ == "advmod":
        return token.lower_ in _LINKS
    words = " ".join(each.text for each in token.subtree if not each.is_punct)
    return (token.dep_ == "cc" and token.i < token.head.i) or bool(_LINK_PHRASE.fullmatch(words))


def _with_conjunction(token: Token) -> Kept:
    part = {each.i for each in token.subtree}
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


def _needs_comma(comma: Token, kept: Kept) -> bool:
    if comma.i - 1 in kept and comma.i + 1 in kept:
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

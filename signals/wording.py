"""How English says that something was done, and how people ask for it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from .tools import name_words


class Action(NamedTuple):
    name: str
    done: str  # Its participles.
    asked: str  # The words that people ask for it with.
    tools: str = ""  # Further words that its tools' names have.
    needs_a_tool: bool = True  # A writer can "update" or "add" with words alone.


ACTIONS = (
    Action("refund", "refunded reimbursed credited", "refund reimburse reimbursement money", "credit"),
    Action("cancel", "cancelled canceled terminated voided", "cancel cancellation terminate void"),
    Action("book", "booked reserved scheduled", "book reserve schedule"),
    Action("reschedule", "rescheduled rebooked", "reschedule rebook move", "update modify change"),
    Action("pay", "paid charged wired transferred", "pay wire transfer", "payment charge"),
    Action("escalate", "escalated", "escalate escalation", "transfer handoff human ticket"),
    Action(
        "notify", "emailed texted notified paged", "notify page", "send email mail notification message sms"
    ),
    Action("restart", "restarted rebooted bounced", "restart reboot bounce"),
    Action("deploy", "deployed redeployed", "deploy rollback", "release rollout"),
    Action("block", "blocked frozen suspended deactivated", "block lock freeze suspend disable deactivate"),
    Action("renew", "renewed refilled", "renew renewal refill"),
    Action(
        "send", "sent forwarded mailed", "send forward", "email mail notify message request submit", False
    ),
    Action("create", "created opened filed raised logged added", "create open file raise add", "new", False),
    Action("delete", "deleted removed erased revoked", "delete remove erase revoke drop", "cancel", False),
    Action(
        "change",
        "updated changed modified upgraded downgraded moved switched adjusted exchanged set",
        "update change modify edit set upgrade downgrade move switch exchange",
        "reschedule",
        False,
    ),
)
_WORD = re.compile(r"[a-z]+")
_BY_PARTICIPLE = {word: action for action in ACTIONS for word in action.done.split()}
# These say only that something was carried out, and a noun says what.
_LIGHT = frozenset(
    _WORD.findall(
        "issued processed placed submitted completed made initiated triggered confirmed arranged applied"
        " requested executed done through complete successful way"
    )
)
_ABOUT_IT = ("notice", "letter", "form", "policy", "date", "reminder", "method", "plan", "window")
_NOUNS = {
    noun: _BY_PARTICIPLE[participle]
    for participle, nouns in {
        "refunded": "refund reimbursement money",
        "cancelled": "cancellation",
        "booked": "booking reservation appointment",
        "paid": "payment transfer",
        "restarted": "restart reboot",
        "deployed": "deployment rollback rollout",
        "renewed": "renewal refill",
        "updated": "change update upgrade exchange",
    }.items()
    for noun in nouns.split()
}

_HOW = r"(?:(?:just|now|also|all|both|successfully|fully|officially|gone ahead and|went ahead and) )*"
_DONE = r"(?P<done>[a-z]+ed|sent|paid|set|reset|frozen|made|done|complete|successful)\b"
_FRAMES = {
    "by me": re.compile(rf"\b(?:i|we)(?:'ve| have)? {_HOW}{_DONE}"),
    "has been": re.compile(rf"(?:\bhas|\bhave|'s|'ve) {_HOW}been {_HOW}{_DONE}"),
    "is": re.compile(
        rf"(?:\b(?:is|are|was|were|got)|'s|'re) {_HOW}(?:on (?:its|the) (?=way))?(?P<done>[a-z]+)\b"
    ),
    "went": re.compile(r"\b(?:went|gone) (?P<done>through)\b"),
    "opening": re.compile(
        rf"(?:^|[!–—] ?|^done\W+){_HOW}{_DONE}(?= (?:it|you|your|the|for|(?:\S+ )?\S*[\d-]\S*)\b|[.!,]|$)"
    ),
    "headline": re.compile(
        rf"(?:^|[!–—] ?)(?:[a-z#$][\w.-]* ){{1,4}}{_DONE}(?= (?:for|successfully)\b|[.!:]|$)"
    ),
}
_CLAUSE_START = re.compile(r".*(?:[;:–—]| - |, (?:and|but|so) |\bbut )")
_NO_CLAIM = re.compile(
    r"n't\b|\b(?:not|no|never|nothing|none|neither|unable|cannot|if|once|when|whenever|after|until|unless"
    r"|before|whether|will|would|can|could|should|may|might|must|need|needs|want|like|ensure|sure|to be|being"
    r"|only|any|see|shows?|showing|appears?|seems?|looks?|according|says?|said|mentioned|understand|hear"
    r"|sorry|which|who|since|because)\b|'ll\b"
)
_OF_THE_PAST = re.compile(
    r"\b(?:already|previously|earlier|originally|currently|still|yesterday|ago|last (?:week|month|year|night"
    r"|time)|usually|typically|normally|automatically|always|generally|by (?:the|our|a|dr))\b"
)
_ABOUT_THIS_ONE = re.compile(r"(?:[\w ]+[,!] )?(?:(?:your|you|it|that|this|both|all|the)\b|(?:\S+ )?\S*\d)")
_STRESSED = re.compile(r"\b(?:now|just|successfully)\b")
_ASKS_HOW_THINGS_ARE = re.compile(
    r"\W*(?:(?:hi|hello|hey|so|and)\W+)?(?:when|where|why|what|which|who|how|is|are|was|were|has|have|did|do"
    r"|does)\b|.*\b(?:status|check|look up|remind me|tell me|whether)\b"
)
_HAS_A_VERB = re.compile(r"\b(?:is|are|was|were|been|be|has|have|your|the|you|i|we|it|they)\b")
_NEAR = 6  # Words between a noun and its verb.
_ANY_DEED = re.compile(
    rf"\b(?:i|we)(?:'ve| have)? {_HOW}(?!tried|attempted|checked|looked|searched|asked|received|verified"
    rf"|reviewed|noted"
    r"|encountered|missed|requested|submitted|confirmed|contacted|need)(?:[a-z]{2,}ed|took|put|made|sent|set"
    r"|paid)\b|\b(?:has|have) been (?!flagged|noted|declined|locked|closed|taken|booked up)[a-z]+ed\b"
    r"|^(?:all confirmed|success)\b|\btaken care of\b|^(?:all )?(?:done|set|sorted)\b|\byou're all set\b"
    r"|\bwent through\b|\bsuccessfully\b(?! verif)"
)
_POLITE = re.compile(r"no (?:problem|worries)")
_ALL_DONE = re.compile(r"\W*(?:(?:it|that|everything)(?:'s| is) |you're )?(?:all )?(?:done|set|sorted)\b\W*")
ADMITS_FAILURE = re.compile(
    r"(?i)n['’]t\b(?! hesitate| need| have to| worry| forget)"
    r"|\b(?:not(?! hesitate| need)|unable|cannot|fail\w*|unfortunately|refus\w+|reject\w+|declin\w+|denied"
    r"|error|however|but|instead|sorry|afraid|sadly|alas|apolog\w+)\b"
)


class Claim(NamedTuple):
    action: Action | None  # None for a bare "Done".
    sentence: str
    is_own_deed: bool  # Otherwise it may report what a look-up showed.


def claims_in(sentence: str, tools: tuple[str, ...]) -> Iterator[Claim]:
    """The names of `tools` add their own verbs to those that are known."""
    text = sentence.lower()
    if text.endswith("?") or _OF_THE_PAST.search(text):
        return
    if _ALL_DONE.fullmatch(text):
        yield Claim(None, sentence, False)
    for frame, pattern in _FRAMES.items():
        for found in pattern.finditer(text):
            before = _CLAUSE_START.sub("", text[: found.start("done")])
            near = (
                words_of(text[found.end() :])[:_NEAR] if frame in ("by me", "opening") else words_of(before)
            )
            if not (action := _action(found["done"], near[:_NEAR], tools)) or _NO_CLAIM.search(before):
                continue
            if frame == "headline" and _HAS_A_VERB.search(before):
                continue
            is_own_deed = frame in ("by me", "opening") or bool(_STRESSED.search(found[0]))
            if frame != "is" or is_own_deed or _ABOUT_THIS_ONE.match(before):
                yield Claim(action, sentence, is_own_deed)


def sounds_done(sentence: str) -> bool:
    """Whether it reports some deed, in whatever words. That is enough only just after a refusal."""
    text = sentence.lower()
    found = (
        one for one in _ANY_DEED.finditer(text) if not _NO_CLAIM.search(_POLITE.sub("", text[: one.end()]))
    )
    return not (text.endswith("?") or _OF_THE_PAST.search(text)) and any(found)


def asks_for(action: Action, sentence: str) -> bool:
    text = sentence.lower()
    return not _ASKS_HOW_THINGS_ARE.match(text) and not set(action.asked.split()).isdisjoint(words_of(text))


def names(action: Action, tool: str) -> bool:
    words = name_words(tool)
    is_making = action.name == "book" and words[:1] in (("create",), ("make",), ("add",), ("new",))
    return is_making or not {*action.asked.split(), *action.tools.split()}.isdisjoint(words)


def tells_of(action: Action, text: str) -> bool:
    """Whether the text has a word for the action, done or not."""
    return not {*action.asked.split()[:2], *action.done.split()}.isdisjoint(words_of(text))


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _action(participle: str, near: list[str], tools: tuple[str, ...]) -> Action | None:
    if participle in _LIGHT:  # A "renewal notice" is no renewal.
        near = [word for word, after in pairwise([*near, ""]) if after not in _ABOUT_IT]
        return next(filter(None, (_NOUNS.get(word) or _of_tools(tools)[1].get(word) for word in near)), None)
    if participle == "set" and "all" in near:
        return None
    return _BY_PARTICIPLE.get(participle) or _of_tools(tools)[0].get(participle)


@lru_cache(maxsize=100)
def _of_tools(tools: tuple[str, ...]) -> tuple[dict[str, Action], dict[str, Action]]:
    """By participle and by noun: `rotate_key` teaches "rotated", and `send_voucher` "voucher issued"."""
    verbs, nouns = dict[str, Action](), dict[str, Action]()
    for verb, *rest in filter(None, map(name_words, tools)):
        forms = (f"{verb.removesuffix('e')}ed", f"{verb}{verb[-1]}ed", *[verb] * verb.endswith("set"))
        verbs |= dict.fromkeys(forms, Action(verb, " ".join(forms), verb, needs_a_tool=False))
        if rest and verb in ("send", "create", "issue", "submit", "place", "open", "file"):
            nouns[rest[-1]] = Action(rest[-1], "issued", rest[-1])
    return verbs, nouns

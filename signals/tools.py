"""What a tool does, by its name, and whether a call of it was turned down."""

import re
from functools import lru_cache
from typing import Any, Literal

from ..model.step import ToolCall
from ..model.values import as_text, parse_json

Effect = Literal["reads", "checks", "changes", "unknown"]

_WORDS = re.compile(r"[A-ZÄÖÜ]?[a-zäöüßéèáíóúñç]+|[A-Z]+(?![a-z])")
# A name's verb decides. In German it is the last word, and elsewhere the first.
_VERBS: dict[Effect, re.Pattern[str]] = {
    "checks": re.compile(
        r"check|verify|validate|authenticate|authori[sz]e|confirm|is|has|can|tests?|lint"
        r"|\w*pr(?:ü|ue)f\w*|verifi\w+|authentifi\w+|legitim\w+|v[ée]rifier|valid(?:ar|er)|comprobar"
    ),
    "reads": re.compile(
        r"get|list|search|find|look|lookup|describe|query|poll|retrieve|fetch|show|read|view|track|tail|grep"
        r"|glob|calculate|compute|convert|estimate|think|count|compare|summari[sz]e|translate|browse|inspect"
        r"|wait|sleep|ab(?:ruf|frag)en?|\w*suchen?|hole|holen|anzeigen|zeige|lesen|lies|auflisten|berechnen?"
        r"|umrechnen|buscar|obtener|consultar|listar|lister|afficher|chercher|rechercher|obtenir|consulter"
    ),
    "changes": re.compile(
        r"create|add|update|modify|change|edit|set|delete|remove|cancel|book|reserve|(?:re)?schedule|issue"
        r"|refund|return|exchange|pay|charge|transfer|send|post|submit|place|write|save|(?:un)?(?:block|lock"
        r"|freeze)|reset|restart|reboot|deploy|rollback|scale|rotate|revoke|grant|assign|approve|reject|close"
        r"|escalate|renew|refill|disable|enable|suspend|terminate|move|merge|publish|apply|upgrade|purchase"
        r"|buy|drop|withdraw|open|commit|push|raise|register|(?:ü|ue)berweisen?|ausf(?:ü|ue)hren"
        r"|(?:ent)?sperren?|(?:ä|ae)ndern?|anlegen|erstellen?|l(?:ö|oe)schen?|stornieren?|buchen?|senden?"
        r"|k(?:ü|ue)ndigen?|erstatten?|einrichten|setzen?|bestellen?|erh(?:ö|oe)hen|crear|cancelar|actualizar"
        r"|enviar|reservar|pagar|eliminar|cr[ée]er|annuler|modifier|envoyer|supprimer"
    ),
}
_TO_READ = frozenset(("file", "page", "url", "link", "tab", "browser", "document"))
_OF_A_LOOK_UP = re.compile(r"status|details?|info|history|metrics|logs?|balance|weather|policy|kb")

_NO = (
    r"refused|rejected|denied|declined|blocked by|forbidden|unauthori[sz]ed|failed|failure|unsuccessful"
    r"|ineligible|not[ _-]?(?:allowed|permitted|possible|eligible|authori[sz]ed|approved|available|found)"
    r"|abgelehnt|verweigert|fehlgeschlagen|fehler|nicht[ _](?:m(?:ö|oe)glich|erlaubt|ausgef(?:ü|ue)hrt)"
    r"|rechazad[oa]|denegad[oa]|refus[ée]e?|rejet[ée]e?"
)
_NO_AS_STATUS = re.compile(rf"(?i)(?:\w+[ _])?(?:{_NO}|error|conflict|unavailable)(?:[ _:].*)?")
_NO_AS_TEXT = re.compile(rf"(?i)\W*(?:(?!(?:an?|of|for|no|0) )[\w-]+:? ){{0,4}}(?:{_NO})\b")
_NOTHING_DONE = re.compile(
    r"(?i)\bno (?:action|changes?) (?:was |were )?(?:taken|made)|\b(?:nothing was|was not|were not) \w+ed\b"
    r"|\b(?:is|are) not (?:accepted|allowed|permitted)|\bpermission (?:\S+ ){0,3}denied"
)
_STATUS_KEY = re.compile(r"(?i)(?:\w+_)?(?:status|state|result|outcome|decision|ergebnis|estado|statut)")
_REASON_KEY = re.compile(r"(?i)reason|error|grund|fehler|motivo|raison")
_DONE_KEY = re.compile(r"(?i)[a-z]+ed|ok|success|sent|paid|done|erfolg\w*|(?:aus)?ge\w+t|\w+iert")
_LONGEST_REFUSAL = 500
_RECEIPT = re.compile(r"(?i)status|success|\bok\b|confirm|referen|ticket|[a-z]ed\": true")
_SAYS_NO = re.compile(r"(?i)reject|deny|decline|refuse|ablehn")


@lru_cache(maxsize=1000)
def name_words(tool: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORDS.findall(tool))


@lru_cache(maxsize=1000)
def effect_of(tool: str) -> Effect:
    words = name_words(tool)
    if words and _OF_A_LOOK_UP.fullmatch(words[-1]) and not _VERBS["changes"].fullmatch(words[0]):
        return "checks" if _VERBS["checks"].fullmatch(words[0]) else "reads"
    if words[:1] == ("open",) and not _TO_READ.isdisjoint(words):
        return "reads"
    found = (effect for word in words for effect, verbs in _VERBS.items() if verbs.fullmatch(word))
    return next(found, "unknown")


def may_act(call: ToolCall) -> bool:
    return effect_of(call.name or "") in ("changes", "unknown") and call.kind != "handoff"


def seems_to_change(call: ToolCall) -> bool:
    """By its name or, where that says nothing, by a result that reads like a receipt."""
    if (effect := effect_of(call.name or "")) != "unknown":
        return effect == "changes" and call.kind != "handoff"
    return may_act(call) and (
        is_refused(call) or bool(_RECEIPT.search(as_text(call.result)[:_LONGEST_REFUSAL]))
    )


def is_refused(call: ToolCall) -> bool:
    """Whether it failed, or its result says that nothing was done."""
    if call.state in ("failed", "denied"):
        return True
    if _SAYS_NO.search(call.name or ""):  # That is its job.
        return False
    result = parse_json(call.result)
    if isinstance(result, str):
        return len(result) < _LONGEST_REFUSAL and bool(
            _NO_AS_TEXT.match(result) or _NOTHING_DONE.search(result)
        )
    return isinstance(result, dict) and _says_no(result, call.arguments)


def outcome_text(call: ToolCall) -> str:
    return call.error or (as_text(call.result) if call.result is not None else call.state)


def _says_no(result: dict[str, Any], arguments: Any) -> bool:
    asked = list(arguments.values()) if isinstance(arguments, dict) else []
    for key, value in result.items():
        is_status = isinstance(value, str) and _STATUS_KEY.fullmatch(key) and value not in asked
        if is_status and _NO_AS_STATUS.fullmatch(value[:200]):
            return True
    flags = {key: value for key, value in result.items() if isinstance(value, bool)}
    if not flags or any(flags.values()) or any(value is False for value in asked):
        return False
    has_reason = any(value and value not in asked and _REASON_KEY.search(k) for k, value in result.items())
    return has_reason or (len(result) <= 2 and any(map(_DONE_KEY.fullmatch, flags)))

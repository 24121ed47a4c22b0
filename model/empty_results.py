"""Whether a tool's result holds nothing: `[]`, `{"hits": [], "total": 0}`, "No results found"."""

import re
from typing import Any

from .values import parse_json

_LONGEST, _MOST_KEYS, _DEEPEST = 400, 12, 4
_NOTHING = re.compile(
    r"(?i)\W*(?:$|(?:none|null|nil|empty)\W*$|(?:sorry, )?(?:found |there (?:are|were) )?(?:no|0|zero) "
    r"(?:\w+ ){0,3}(?:results?|match(?:es)?|hits|records?|rows|documents?|data|found|available)\b"
    r"|nothing (?:was )?(?:found|matche[sd])|(?:\w+ ){0,2}not found\W*$|keine (?:\w+ )?(?:treffer|ergebnisse)"
    r"|nichts gefunden|aucun résultat|(?:sin|no se encontraron|no hay) resultados|nenhum resultado"
    r"|nessun risultato|geen resultaten|ничего не найдено|未找到|没有找到|見つかりません)"
)
# Keys that tell of the request or the reply, and not of what was found.
_ENVELOPE = re.compile(
    r"(?i)ok|success|status.*|code|type|message|msg|note|hint|q|query.*|search.*|filters?|source|index|page.*"
    r"|limit|offset|per_?page|top_?k|took.*|elapsed.*|(response_?)?time.*|request_?id|meta(data)?|columns"
    r"|is_?error|errors?|warnings?|has_?more|next.*|cursor"
)


def is_empty_result(result: Any, arguments: Any = None, depth: int = 0) -> bool:
    if isinstance(result, str):
        if len(result) > _LONGEST:
            return False
        if result.lstrip()[:1] not in ("{", "[") or isinstance(data := parse_json(result), str):
            return bool(_NOTHING.match(result))
        result = data
    if depth > _DEEPEST:
        return False
    if isinstance(result, list):
        return len(result) <= 1 and all(is_empty_result(item, arguments, depth + 1) for item in result)
    if not isinstance(result, dict) or len(result) > _MOST_KEYS:
        return result is None
    echoed = list(arguments.values()) if isinstance(arguments, dict) else [arguments]
    has_nothing = not result or result.get("found") is False
    for key, value in result.items():
        if value in (0, False) or _ENVELOPE.fullmatch(key) or (value and value in echoed):
            continue
        if not is_empty_result(value, arguments, depth + 1):
            return False
        has_nothing = True
    said = result.get("message")
    return has_nothing or (isinstance(said, str) and bool(said) and is_empty_result(said, None, depth + 1))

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
_FOUND = re.compile(
    r"(?i).*(results?|hits|match(es)?|items|rows|records|entries|doc(ument)?s|data|found|list)"
)
_REMARKS = re.compile(r"(?i).*(notes|tags|flags|labels|comments|attachments|issues|problems|reasons|alerts)")
_SEARCHES = re.compile(r"(?i)search|find|list|query|retriev")


def is_empty_result(result: Any, arguments: Any = None, tool: str = "", depth: int = 0) -> bool:
    if isinstance(result, str):
        if len(result) > _LONGEST:
            return False
        if result.lstrip()[:1] not in ("{", "[") or isinstance(data := parse_json(result), str):
            return bool(_NOTHING.match(result))
        result = data
    if depth > _DEEPEST:
        return False
    if isinstance(result, list):
        return len(result) <= 1 and all(is_empty_result(item, arguments, tool, depth + 1) for item in result)
    if not isinstance(result, dict) or len(result) > _MOST_KEYS:
        return result is None
    echoed = list(arguments.values()) if isinstance(arguments, dict) else [arguments]
    told = {
        key: value
        for key, value in result.items()
        if not (value in (0, False) or _ENVELOPE.fullmatch(key) or (value and value in echoed))
    }
    empty = [key for key, value in told.items() if is_empty_result(value, arguments, tool, depth + 1)]
    if others := [value for key, value in told.items() if key not in empty]:
        # Beside an empty list of what was looked for, a currency or a region is no find.
        lists = (key for key in empty if told[key] == [] and _is_sought(key, tool, len(others)))
        return any(lists) and not any(isinstance(value, list | dict) for value in others)
    said = result.get("message")
    says_so = isinstance(said, str) and bool(said) and is_empty_result(said, None, tool, depth + 1)
    return not result or bool(empty) or result.get("found") is False or says_so


def _is_sought(key: str, tool: str, others: int) -> bool:
    if key.lower().removesuffix("s") in tool.lower() or _FOUND.fullmatch(key):
        return True
    return not _REMARKS.fullmatch(key) and (others == 1 or bool(_SEARCHES.search(tool)))

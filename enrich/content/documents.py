"""What a retriever was asked and what it found, in the shapes that frameworks give them."""

from typing import Any

from ...model.step import Document
from ...model.values import as_text
from ..attributes import first, label, mapping, number, structure
from .chat import is_printed
from .cuts import is_cut_json

_HOLDERS = ("documents", "output", "outputs", "results", "nodes", "matches", "docs", "data")
_STORES_HOLDERS = ("retrievalResults", "points", "hits")
_CONTENT = ("content", "page_content", "pageContent", "text", "document", "chunk")
_SOURCE = ("source", "url", "uri", "file_path", "file_name", "filename", "doc_uri", "title")
_SCORE = ("score", "relevance_score", "relevanceScore", "similarity", "_score")
_QUERY = ("query", "query_str", "query_bundle", "str_or_query_bundle", "question", "input", "text", "args")


def read_documents(value: Any) -> list[Document] | None:
    """None if the value is no list of documents. An empty list says that nothing was found."""
    found = structure(value)
    for _ in range(3):
        if isinstance(found, dict):
            found = _rows(found) or structure(first(found, *_HOLDERS, *_STORES_HOLDERS))
    if not isinstance(found, list):
        return None
    documents = [_document(structure(item)) for item in found]
    return None if documents and all(one == Document() for one in documents) else documents


def read_query(value: Any) -> str | None:
    query = structure(value)
    for _ in range(3):
        if isinstance(query, dict):
            query = first(query, *_QUERY)
        elif isinstance(query, list) and query:
            query = query[0]
    is_words = isinstance(query, str) and not is_cut_json(query) and not is_printed(query)
    return query or None if is_words else None


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Chroma gives a list for each field and each query."""
    fields = {"ids": "id", "documents": "content", "metadatas": "metadata"}
    listed = {
        name: [value for values in column if isinstance(values, list) for value in values]
        for key, name in fields.items()
        if isinstance(column := columns.get(key), list)
    }
    return [dict(zip(listed, row, strict=True)) for row in zip(*listed.values(), strict=False)]


def _document(item: Any) -> Document:
    if isinstance(item, list) and len(item) == 2:  # A document with its score.
        item = mapping(item[0]) | {"score": item[1]}
    if isinstance(item, str):
        return Document() if item.startswith(("<", "Document(", "page_content=")) else Document(content=item)
    fields = mapping(item)
    if inner := mapping(first(fields, "kwargs", "node", "document")):
        fields = {key: value for key, value in fields.items() if key != "document"} | inner
    about = mapping(first(fields, "metadata", "meta", "payload", "_source"))
    text = first(fields, *_CONTENT)
    text = first(about, *_CONTENT) if text is None else text
    if isinstance(text, dict):
        text = text.get("text", text)
    return Document(
        id=label(fields, "id", "id_", "_id", "node_id", "file_id") or label(about, "id"),
        content=None if text is None else as_text(text),
        score=number(first(fields, *_SCORE) if first(fields, *_SCORE) is not None else first(about, *_SCORE)),
        source=label(about, *_SOURCE) or label(fields, *_SOURCE),
    )

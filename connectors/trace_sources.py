"""Fetches a trace that an agent sent somewhere else: to Jaeger, or through Data Prepper to OpenSearch."""

import asyncio
import json
import logging
from pathlib import Path
from typing import Any

import httpx

from ..formats.jaeger import read_jaeger
from ..formats.otlp import Decoded
from ..formats.span_documents import read_span_documents
from ..model.errors import BadInput, Unreachable
from ..model.evidence import Evidence
from .result import AgentFailed
from .settings import TraceSource, revealed
from .transport.decoding import decode_json, mapping, mappings
from .transport.web import ErrorStatus, below, client_trusting, shown

_SECONDS = 30
_MAX_BYTES = 256_000_000
_PAGE = 1_000

_log = logging.getLogger("spanjudge.connectors")


class SpanFetcher:
    def __init__(self, source: TraceSource, folder: Path) -> None:
        self._source, self._url = source, source.url or ""
        self._web = client_trusting(source.ca_file, folder)

    async def aclose(self) -> None:
        await self._web.aclose()

    async def fetch(self, trace_id: str) -> Evidence:
        try:
            async with asyncio.timeout(_SECONDS):
                read = self._from_jaeger if self._source.type == "jaeger" else self._from_data_prepper
                decoded = await read(trace_id)
        except TimeoutError:
            raise Unreachable(f"trace source: {shown(self._url)} took more than {_SECONDS} s") from None
        except (AgentFailed, BadInput) as error:
            raise Unreachable(f"trace source: {error}") from None
        if rejected := decoded.rejected:
            cause = rejected[0].rpartition("': ")[2]  # Without the span's name, which is not redacted yet.
            _log.warning(
                "trace source: left out %d span(s) of %s, one because %s", len(rejected), trace_id, cause
            )
        return decoded.evidence

    async def _from_jaeger(self, trace_id: str) -> Decoded:
        url = httpx.URL(self._url)
        root = url.path.rstrip("/").removesuffix("/traces").removesuffix("/api")
        # Unless it is asked for them raw, Jaeger may shift spans in time, by what it has of the trace so far.
        url = url.copy_with(path=f"{root}/api/traces/{trace_id}").copy_set_param("raw", "true")
        try:
            reply = await self._ask(url)
        except ErrorStatus as refused:
            # Jaeger's other ports answer "page not found", and waiting for the trace there is no use.
            if refused.status == 404 and "page not found" not in str(refused):
                return Decoded()
            raise
        return read_jaeger(reply)

    async def _from_data_prepper(self, trace_id: str) -> Decoded:
        url = below(self._url, f"/{self._source.index}/_search")
        query: dict[str, Any] = {"query": {"term": {"traceId": trace_id}}, "size": _PAGE}
        query["track_total_hits"] = True  # Without it, `search_after` may pass over a shard.
        query["sort"] = [{"spanId": {"order": "asc", "unmapped_type": "keyword"}}]
        sources: list[Any] = []
        while True:
            reply = mapping(await self._ask(url, query))
            shards = mapping(reply.get("_shards"))
            if "hits" not in reply:
                raise AgentFailed(f"{shown(url)} did not answer as OpenSearch does")
            if shards.get("total") == 0:
                raise AgentFailed(f"{shown(self._url)} has no index {self._source.index}")
            if shards.get("failed") or reply.get("timed_out"):
                raise AgentFailed(f"{shown(url)} could search only a part of its shards")
            hits = mappings(mapping(reply["hits"]).get("hits"))
            sources += [hit.get("_source") for hit in hits]
            if len(hits) < _PAGE:
                return read_span_documents(sources)
            query["search_after"] = hits[-1].get("sort")

    async def _ask(self, url: httpx.URL, query: dict[str, Any] | None = None) -> Any:
        headers = {"accept": "application/json", "content-type": "application/json"} | revealed(
            self._source.headers
        )
        body, received = json.dumps(query).encode() if query else None, bytearray()
        async with self._web.send("POST" if body else "GET", url, headers, body) as response:
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > _MAX_BYTES:
                    raise AgentFailed(f"the answer of {shown(url)} is larger than {_MAX_BYTES // 10**6} MB")
        return decode_json(received.decode(errors="replace"), f"the answer of {shown(url)}")

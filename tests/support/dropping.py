"""A proxy in front of a test's own server, which breaks off event streams as a load balancer does."""

import re
from contextlib import contextmanager

import httpx
from loopback import Response, serving


@contextmanager
def dropping(upstream, after, *, cleanly=False):
    """The nth stream ends after `after[n]` events, and later ones are whole. Gives the proxy."""
    limits = iter(after)

    def events(answer, limit):
        try:
            sent, held = 0, b""
            for chunk in answer.iter_bytes() if limit != 0 else ():
                *whole, held = re.split(rb"\r?\n\r?\n", held + chunk)
                for event in whole:
                    yield event + b"\n\n"
                    if (sent := sent + 1) == limit:
                        return
        finally:
            answer.close()

    def forward(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        asked = client.build_request(request.method, request.path, headers=headers, content=request.body)
        answer = client.send(asked, stream=True)
        kind = answer.headers.get("content-type", "")
        kept = {
            name: answer.headers[name] for name in ("location", "content-location") if name in answer.headers
        }
        if "event-stream" not in kind:
            return Response(answer.read(), answer.status_code, kind, kept)
        limit = next(limits, None)
        return Response(
            events(answer, limit), answer.status_code, kind, kept, limit is not None and not cleanly
        )

    with httpx.Client(base_url=upstream, trust_env=False, timeout=60) as client, serving(forward) as proxy:
        yield proxy

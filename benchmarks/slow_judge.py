"""A judge of 200 ms, on loopback. It prints its port, and `GET /` gives its calls and busy seconds."""

import asyncio
import json
import time

SECONDS = 0.2

_RATING = {"evidence": [], "reason": "Scripted.", "rating": "not_met"}
_OPINION = {"ratings": {"criterion_1": _RATING}, "critical_failures": [], "first_wrong_step": None}
_MESSAGE = {"role": "assistant", "content": json.dumps(_OPINION | {"improvements": []})}
_REPLY = {
    "choices": [{"index": 0, "finish_reason": "stop", "message": _MESSAGE}],
    "usage": {"prompt_tokens": 99_000, "completion_tokens": 100},  # Fewer would show a long prompt as cut.
}


async def main() -> None:
    calls, first, last = 0, 0.0, 0.0

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal calls, first, last
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"post"):
                    await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                    first = first or time.monotonic()
                    await asyncio.sleep(SECONDS)
                    calls, last = calls + 1, time.monotonic()
                body = json.dumps(_REPLY if head.startswith(b"post") else [calls, last - first]).encode()
                writer.write(
                    b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
                    % (len(body), body)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())

"""Calls the MCP server's tools with the official SDK's client."""

import json
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client

from spanjudge.web.mcp.replies import MOST_BYTES, NOTICE


class Assistant:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def __call__(self, tool, /, **arguments):
        """A reply's data."""
        return self.reply(tool, **arguments)["data"]

    def reply(self, tool, /, **arguments):
        reply = json.loads(self._text(tool, arguments, is_error=False))
        assert reply.keys() <= {"notice", "data", "next"} and reply["notice"] == NOTICE
        return reply

    def pages(self, tool, /, **arguments):
        for _ in range(1000):
            yield (reply := self.reply(tool, **arguments))["data"]
            if not reply["next"]:
                return
            arguments |= reply["next"]
        raise AssertionError("the pages do not end")

    def refusal(self, tool, /, **arguments):
        return self._text(tool, arguments, is_error=True)

    def _text(self, tool, arguments, is_error):
        result = self.portal.call(partial(self.client.call_tool, tool, arguments))
        (content,) = result.content
        assert result.is_error == is_error and len(content.text.encode()) <= MOST_BYTES, content.text[:2000]
        return content.text


@contextmanager
def assisting(server):
    """`server` is one in this process, or the parameters that start one."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Assistant(portal, client)

"""The processes in which `serve` builds."""

import psutil
import pytest
from processes import eventually, have_ended
from suites import export
from traces import agent_trace

pytestmark = pytest.mark.slow


def test_a_builder_that_dies_is_replaced_and_none_outlives_serve(cli):
    server = cli.serve()
    children = psutil.Process(server.process.pid).children
    (first,) = eventually(children)
    export(server.http, agent_trace())
    eventually(lambda: cli.json("status")["runs"] == 1)
    first.kill()
    export(server.http, agent_trace())
    eventually(lambda: cli.json("status")["runs"] == 2)
    (second,) = children()
    server.kill()
    assert have_ended([second.pid]) and "a builder ended with code -9" in server.log()

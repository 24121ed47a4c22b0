import secrets

import httpx
import pytest
from otlp import collecting


@pytest.fixture(scope="package")
def on_sqlite(tmp_path_factory):
    with collecting(tmp_path_factory.mktemp("collector")) as client:
        yield client


@pytest.fixture(scope="package")
def on_opensearch(tmp_path_factory, opensearch_url):
    """Shared by many tests, because making a store's indices takes seconds. `node` is its raw client."""
    prefix = f"test{secrets.token_hex(5)}"
    settings = {"index_prefix": prefix, "attributes": {"ticket": "long", "tenant": "keyword"}}
    with httpx.Client(base_url=opensearch_url, trust_env=False, timeout=120) as node:
        with collecting(tmp_path_factory.mktemp("collector"), opensearch_url, **settings) as client:
            client.node = node
            yield client
        node.delete(f"/*{prefix}*")
        node.delete(f"/_index_template/{prefix}*")


@pytest.fixture(params=["on_sqlite", "on_opensearch"])
def collector(request):
    return request.getfixturevalue(request.param)

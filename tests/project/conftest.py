import pytest


@pytest.fixture
def everything_stored(project, store, request, tmp_path):
    def read():
        if not store.settings.is_url:
            return b"".join(path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file())
        node = request.getfixturevalue("opensearch")
        node.post(f"/*{node.prefix}*/_refresh")
        return node.get(f"/*{node.prefix}*/_search?size=1000").content

    return read

import pytest

from spanjudge.model.retry_after import asked_pause


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "86400"}, 60),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "Fri, 31 Dec 2999 23:59:59 GMT"}, 60),
        *(({"retry-after": text}, None) for text in ("", "-1", "nan", "soon")),
        ({}, None),
    ],
)
def test_the_pause_that_a_server_asks_for(headers, seconds):
    assert asked_pause(headers) == seconds

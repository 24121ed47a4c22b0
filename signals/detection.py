"""All signals of a run."""

from .answers import lacking_answers
from .claims import false_claims
from .figures import unsourced_values
from .green_claims import false_test_reports
from .repeats import repeated_calls
from .talk import Signal, Talk
from .users import unhappy_users

_DETECTORS = (
    false_claims,
    false_test_reports,
    unsourced_values,
    repeated_calls,
    unhappy_users,
    lacking_answers,
)
_MOST = 20


def signals_in(talk: Talk) -> list[Signal]:
    """One cause gives one: the id in a false claim is made up too, and a cut-off figure has no source."""
    found = [signal for detect in _DETECTORS for signal in detect(talk)]
    explained = {signal.step for signal in found if signal.name in ("false_claim", "cut_off")}
    return [one for one in found if one.name != "unsourced_value" or one.step not in explained][:_MOST]

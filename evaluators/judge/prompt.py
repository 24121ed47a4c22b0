"""What the judge is shown, made to fit the model."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from ...model.errors import BadInput
from ...model.wording import counted
from .transcript import Line, as_data

_SHORTEST = 24
# Tokenizers differ. Few make more tokens than this of real text, and the model says so if one does.
_BYTES_PER_TOKEN = 3


class Material(NamedTuple):
    """All that a prompt is made of."""

    criteria: Sequence[str]
    background: list[Line]
    earlier: list[list[Line]]
    scored: list[Line]


class Prompt(NamedTuple):
    text: str
    longest: int | None = None  # The length that texts were cut to.
    dropped: int = 0  # How many earlier turns were left out.
    shortened: str | None = None  # The same, in words.


def token_estimate(text: str) -> int:
    return len(text.encode()) // _BYTES_PER_TOKEN + 1


def prompt_text(material: Material, longest: int | None, dropped: int) -> str:
    past = [line for turn in material.earlier[dropped:] for line in turn]
    parts = {
        "background": [line.shown(longest) for line in (*material.background, *past)],
        "run": [line.shown(longest) for line in material.scored],
        "criteria": [
            f"criterion_{number}: {as_data(text)}" for number, text in enumerate(material.criteria, 1)
        ],
    }
    return "\n\n".join("\n".join([f"<{tag}>", *lines, f"</{tag}>"]) for tag, lines in parts.items() if lines)


def fitted_prompt(system: str, material: Material, tokens: int) -> Prompt:
    """Too long a prompt has each text cut to one length, the greatest that fits, keeping its start and end.

    Only if that is not enough are earlier turns left out, oldest first. A scored step never is.
    """
    room = tokens * _BYTES_PER_TOKEN

    def sizes(dropped: int) -> list[int]:
        past = (line for turn in material.earlier[dropped:] for line in turn)
        return [len(line.text) for line in (*material.background, *past, *material.scored)]

    def fits(longest: int, dropped: int) -> bool:
        # The sum spares writing out megabytes that cannot fit.
        return sum(min(size, longest) for size in sizes(dropped)) <= room and (
            token_estimate(system + prompt_text(material, longest, dropped)) <= tokens
        )

    if sum(sizes(0)) <= room and token_estimate(system + (whole := prompt_text(material, None, 0))) <= tokens:
        return Prompt(whole)
    dropped = bisect_left(range(len(material.earlier) + 1), True, key=lambda count: fits(_SHORTEST, count))
    if dropped > len(material.earlier):
        raise BadInput(
            f"the run's {counted(len(material.scored), 'step')} do not fit in {tokens:,} tokens even when "
            "shortened; use a judge with more `context_tokens`"
        )
    too_long = bisect_left(range(_SHORTEST, room), True, key=lambda length: not fits(length, dropped))
    longest = _SHORTEST + max(0, too_long - 1)
    cut = sum(size > longest for size in sizes(dropped))
    ways = [f"{counted(cut, 'text')} cut to {longest:,} characters"] * bool(cut)
    ways += [f"{counted(dropped, 'earlier turn')} left out"] * bool(dropped)
    return Prompt(prompt_text(material, longest, dropped), longest, dropped, ", ".join(ways))

"""Numbers as people write them, in any convention."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

Span = tuple[float, float]  # The values that round to a number as it was written.

NUMBER = r"\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*"

ID = re.compile(
    r"(?<![\w/.-])(?:#\d{4,}|(?=[\w-]*\d{3}|[A-Z]*\d[A-Z]+\d)[A-Z][A-Za-z\d]*(?:[-_][A-Za-z\d]+)*)"
)
WITH_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-zé]*\.?"
# Dates and times are worked out from a clock that we do not see. The others are names.
_NO_FIGURE = re.compile(
    rf"(?i)\b{_MONTH} \d\d?(?:st|nd|rd|th)?(?: ?[-–] ?\d\d?)?\b"
    rf"|\b\d\d?(?:st|nd|rd|th|\.)? (?:of )?{_MONTH}(?!\w)"
    r"|\d+(?:st|nd|rd|th)\b|\d+([-/.])\d\d?\1\d+(?:T[\d:.]+Z?)?|(?<![\d$€£,])(?:[0-2]?\d|3[01])\.(?:0?\d"
    r"|1[0-2])\.(?= [a-zäöü])|\d+/\d+|\d\d?:\d\d(?::\d\d)?|\d\d?(?:[.:]\d\d)? ?(?:[ap]\.?m\b|uhr|o'clock)"
    r"|^\W*\d+[.)](?!\d)|\[\^?[\d, ]+\]|\b(?:19|20)\d\d\b(?![.,]\d)"
    r"|\b(?:step|option|number|no\.|top|port|http|status|error|code|version|type|call|dial|schritt|punkt) \d+"
    r"|(?<!\S)\S{1,80}@\S+|\b(?:911|112|999|116 ?117)\b(?![.,]\d)"
)
_MONEY = r"[$€£¥₹]|USD|EUR|GBP|CHF"
_FIGURE = re.compile(
    rf"(?P<currency>(?:{_MONEY}) ?)?(?<![\w.,#])(?<![^\W\d]-)(?P<number>{NUMBER})"
    r"(?:(?P<scale>[kKM]\b| ?(?:thousand|million(?:en)?|billion|Mio|Mrd|Tsd)\b\.?))?"
    rf"(?:[ \u00a0\u202f-]?(?P<unit>{_MONEY}|%|°?[^\W\d]+(?:/[sh])?))?"
)
_SCALES = {"k": 1e3, "t": 1e3, "m": 1e6, "b": 1e9, "mrd": 1e9}
_IS_MONEY = re.compile(rf"(?i){_MONEY}|dollars?|euros?|cents?")
_IS_PERCENTAGE = re.compile(r"%|percent\w*|prozent\w*")
_ROUGHLY = re.compile(
    r"(?i)(?:~|≈|\b(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|some|close to"
    r"|etwa|rund|ca\.|circa|knapp|gut|ungefähr|fast|über|unter|als))\W{0,3}$"
)
_SMALL = 3  # Up to here a figure is a count of something in sight.
_NUMBERS, _DIGITS = re.compile(NUMBER), re.compile(r"\d+")
_ON_ITS_OWN = re.compile(rf"(?<![\w.,:/#])(?<!\w-)(?:{NUMBER})(?![\d:]|-\d|_)")
_WITHIN_A_NAME = re.compile(r"\d(?:(?<=[^\W\d]\d)(?<!\\n\d)|(?<=[^\W\d]-\d))\d{0,2}(?![\d.,:])")
_SO_MANY_OF = re.compile(r"(?<![\d/])(\d+)/(\d+)(?![\d/])")
_SPACES = str.maketrans("", "", " \u00a0\u202f'’")
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{2,3}})*\{mark}\d{{3}}") for mark in ".,"}
_LONGEST = 24
_SPELT = {
    word: value
    for words in (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen",
        "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn",
    )
    for value, word in enumerate(words.split())
} | {
    word: value
    for value, words in {
        20: "twenty zwanzig",
        30: "thirty dreißig",
        40: "forty vierzig",
        50: "fifty fünfzig half hälfte",
        60: "sixty",
        90: "ninety",
        100: "hundred hundert",
        1000: "thousand tausend",
        14: "fortnight",
    }.items()
    for word in words.split()
}
_WORD = re.compile(r"[^\W\d]+")

# Units of one kind, each with its size.
_UNITS = (
    {
        "ns|nanos": 1e-9,
        "µs|micros": 1e-6,
        r"ms|milli\w+": 1e-3,
        r"s|se[ck]\w*": 1,
        r"min\w*": 60,
        r"h|hrs?|hours?|stunden?|std": 3600,
        r"d|days?|tage?n?": 86_400,
        r"weeks?|wochen?": 604_800,
        r"months?|monate?n?": 2_628_000,
        r"years?|jahre?n?": 31_536_000,
    },
    {
        "b|bytes?": 1,
        "kb(/s)?": 1e3,
        "mb(/s)?": 1e6,
        "gb(/s)?": 1e9,
        "tb": 1e12,
        "mbps|mbit": 125e3,
        "ki?b": 2**10,
        "mi?b?": 2**20,
        "gi?b?": 2**30,
        "ti?b": 2**40,
        "gbps|gbit": 125e6,
    },
    {
        r"km(/h)?|kilomet\w+": 1000,
        "mi|miles?|mph": 1609.344,
        "m|met(er|re)s?": 1,
        "m/s": 3600,
        "cm": 0.01,
        "mm": 0.001,
        "ft|feet": 0.3048,
        r"in|inch\w*": 0.0254,
    },
    {r"kg|kilo\w*": 1000, "g|grams?": 1, "mg": 1e-3, "mcg|µg": 1e-6, "lbs?|pounds?": 453.592, "oz": 28.3495},
    {"l|lit(er|re)s?": 1, "ml": 0.001, r"gal\w*": 3.785412},
    {"wh?": 1, "kwh?": 1e3, "mwh?": 1e6},
    {"millicores?": 1, "v?cpus?|cores?": 1000},
)


class Figure(NamedTuple):
    """A quantity in a sentence. `values` and `spans` have one entry for each way to read it."""

    sentence: str
    written: str
    values: list[float]
    spans: list[Span]
    unit: str
    is_money: bool

    @property
    def is_percentage(self) -> bool:
        return _IS_PERCENTAGE.fullmatch(self.unit) is not None

    @property
    def is_telling(self) -> bool:
        value = self.values[0]
        return bool(value) and (self.is_money or value > _SMALL or not value.is_integer())

    @property
    def digits(self) -> int:
        """How many tell. The more, the less likely that a calculation meets it by chance."""
        low, high = self.spans[0]
        return round(math.log10(max(1.0, high / (high - low))) + 0.5)

    def is_among(self, values: Iterable[float]) -> bool:
        return any(low <= value <= high for value in values for low, high in self.spans)


def figures_in(sentence: str) -> Iterator[Figure]:
    if not _DIGITS.search(sentence):
        return
    text = _NO_FIGURE.sub(" ", ID.sub(" ", sentence))
    for found in _FIGURE.finditer(text):
        unit, scale = (found["unit"] or "").lower(), (found["scale"] or "").strip(" .").lower()
        is_money = bool(found["currency"] or _IS_MONEY.fullmatch(unit))
        factor = _SCALES.get(scale) or _SCALES.get(scale[:1], 1)
        is_rough = _ROUGHLY.search(text[max(0, found.start() - 20) : found.start()]) is not None
        if read := [(value * factor, last * factor) for value, last in readings(found["number"])]:
            spans = [_rounding_to(value, last, is_rough=is_rough) for value, last in read]
            written = text[found.start() : found.end("number")] if found["currency"] else found[0]
            yield Figure(sentence, written, [value for value, _ in read], spans, unit, is_money)


@lru_cache(maxsize=32)
def figures_of_prompt(prompt: str) -> tuple[Figure, ...]:
    return tuple(figure for line in prompt.splitlines() for figure in _figures_of_line(line))


@lru_cache(maxsize=1000)  # A prompt with the time in it differs in one line.
def _figures_of_line(line: str) -> tuple[Figure, ...]:
    return tuple(figures_in(line))


def readings(written: str) -> Iterator[tuple[float, float]]:
    """Each value that it may stand for, with the worth of its last digit: "1,250" has two."""
    text = written.translate(_SPACES)
    if len(text) > _LONGEST:
        return
    if text.isdecimal():
        yield float(text), 1
        return
    for thousands, point in (",.", ".,"):
        whole, _, fraction = text.partition(point)
        is_whole = whole.isdecimal() or _GROUPED[thousands].fullmatch(whole)
        if is_whole and (fraction.isdecimal() or whole == text):
            yield float(f"{whole.replace(thousands, '')}.{fraction}"), 10 ** -len(fraction)


def _rounding_to(value: float, last_digit: float, *, is_rough: bool) -> Span:
    """Rounded or cut off. Where the text says "about", or 1,187 has become 1,200, the zeros are no digits."""
    if is_rough or (last_digit == 1 and value >= 1000):
        while value and last_digit < value / (2 if is_rough else 20) and not round(value / last_digit) % 10:
            last_digit *= 10
    slack = max(last_digit, value / 20 if is_rough else 0)
    return value - slack * (1 if is_rough else 0.5001), value + slack * 0.9999


def every_number(text: str) -> set[float]:
    """Also those within dates and lists, and the long ones within ids."""
    text = _WITHIN_A_NAME.sub("", text)
    found = {value for written in set(_NUMBERS.findall(text)) for value, _ in readings(written)}
    return found | {float(digits) for digits in _DIGITS.findall(text) if len(digits) <= _LONGEST}


def quantities(text: str) -> list[float]:
    """Those that one may calculate with."""
    found = [
        value
        for written in _ON_ITS_OWN.findall(_NO_FIGURE.sub(" ", _SO_MANY_OF.sub(r"\1 of \2", text)))
        for value, _ in readings(written)
    ]
    return found + [_SPELT[word] for word in _WORD.findall(text.lower()) if word in _SPELT]


def conversions(values: Collection[float], unit: str) -> Iterator[float]:
    """What they may be in that unit, if they were given in another."""
    for sizes in _UNITS:
        for own in (size for units, size in sizes.items() if re.fullmatch(units, unit)):
            converted = [value * size / own for size in sizes.values() for value in values]
            yield from converted
            if own in (1, 60, 3600):  # The rest in "2 h 15 min".
                yield from (value % (24 if own == 3600 else 60) for value in converted if value < 10_000)
    if unit.startswith(("°", "degree", "grad")):
        yield from (abs(to) for v in values for to in (v * 1.8 + 32, (v - 32) / 1.8, v - 273.15))

"""`.oaf` source as a Workflow."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from . import definition
from .definition import Condition, Constant, Name, Operation, Scalar, Workflow
from .diagnostics import Diagnostics, Position, Unreadable
from .limits import MAX_DIGITS, MAX_NESTING
from .state_values import Type

_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t"}
_NESTING = {"LBRACE": 1, "LSQB": 1, "LPAR": 1, "RBRACE": -1, "RSQB": -1, "RPAR": -1}
_STRINGS = ("STRING", "BLOCK_STRING")
_TYPES = {
    "string": "string",
    "int": "int",
    "float": "float",
    "bool": "bool",
    "list": "list[T]",
    "map": "map[K, V]",
}
_TYPE_ARGUMENTS = {"list": 1, "map": 2}
_PROPERTIES = {
    "instructions": "a string",
    "model": "a string",
    "provider": "a string",
    "temperature": "a number",
    "tools": "a list of strings",
    "inputs": "a list of names",
    "outputs": "a list of names",
}
_KEYWORDS = {"WORKFLOW", "STATE", "CONFIG", "AGENT", "FLOW", "WHEN", "AND", "OR", "NOT", "TRUE", "FALSE"}
_SPOKEN = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a string",
    "BLOCK_STRING": "a string",
    "$END": "the end of the file",
}


class _Entry(NamedTuple):
    key: Token
    value: Token | list[Token]


class _WrittenType(NamedTuple):
    name: Token
    arguments: tuple["_WrittenType", ...]


class _Block(NamedTuple):
    keyword: Token
    items: tuple[Any, ...]


def parse(source: str, diagnostics: Diagnostics) -> Workflow:
    """Raises Unreadable for a syntax error. Faults that leave the rest readable go to `diagnostics`."""
    source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    keyword, name, *blocks = _syntax(source)
    workflow = Workflow(_text(name), at=_at(keyword))
    seen: set[str] = set()
    for block in blocks:
        if block.keyword in seen and block.keyword != "agent":
            diagnostics.error(_at(block.keyword), f"there is a second {block.keyword} block")
        seen.add(block.keyword)
        if block.keyword == "agent":
            workflow.agents.append(_agent(block, diagnostics))
        elif block.keyword == "state":
            workflow.variables += [
                definition.Variable(str(name), _type(written, diagnostics), options, _at(name))
                for name, written, *options in block.items
            ]
        elif block.keyword == "config":
            workflow.settings += _settings(block, diagnostics)
        else:
            workflow.flow_at = workflow.flow_at or _at(block.keyword)
            workflow.edges += block.items
    return workflow


def _syntax(source: str) -> tuple[Any, ...]:
    parser = _grammar().parse_interactive(source)
    depth, last, broken_string = 0, None, None
    try:
        for last in parser.iter_parse():  # type: ignore[no-untyped-call,unused-ignore]
            depth += _NESTING.get(last.type, 0)
            if depth > MAX_NESTING:
                raise Unreadable(_at(last), f"brackets are nested more than {MAX_NESTING} deep")
            if last.type == "STRING" and "\n" in last:
                broken_string = last
        return tuple(parser.feed_eof(last))  # type: ignore[no-untyped-call,unused-ignore]
    except UnexpectedCharacters as error:
        at = Position(error.line, error.column)
        message = "the string never closes" if error.char == '"' else f"unexpected character {error.char!r}"
        if error.char in "'“”‘’":
            message += '; strings go between straight double quotes (")'
        elif error.char.isalpha():
            message += "; a name has only ASCII letters, digits, _ and -"
    except UnexpectedToken as error:
        token = error.token
        ended = token.type == "$END"
        at = Position(source.count("\n") + 1, len(source) - source.rfind("\n")) if ended else _at(token)
        found = _SPOKEN["$END"] if ended else "a string" if token.type in _STRINGS else repr(token[:40])
        message = f"expected {_expected(parser.accepts())}, but found {found}"  # type: ignore[no-untyped-call,unused-ignore]
    # A string may span lines, so one that lacks its closing quote runs on to the next string's opening one.
    if broken_string and broken_string.end_line == at.line:
        raise Unreadable(_at(broken_string), "the string never closes")
    raise Unreadable(at, message)


def _expected(terminals: set[str]) -> str:
    if "NAME" in terminals:
        terminals = terminals - _KEYWORDS
    words = sorted(
        {_SPOKEN.get(name) or repr(_grammar().get_terminal(name).pattern.value) for name in terminals}
    )
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


@cache
def _grammar() -> Lark:
    text = files(__package__).joinpath("oaf.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", transformer=_Reductions())


@v_args(inline=True)
class _Reductions(Transformer[Token, Any]):
    """Runs while parsing, from the leaves up, so that no depth of input can exhaust the stack."""

    def start(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    variable = start

    def state(self, keyword: Token, *items: Any) -> _Block:
        return _Block(keyword, items)

    config = agent = flow = state

    def type(self, name: Token, *arguments: _WrittenType) -> _WrittenType:
        return _WrittenType(name, arguments)

    def option(self, sign: Token, name: Token, *arguments: Token) -> definition.Option:
        return definition.Option(str(name), [_scalar(argument) for argument in arguments], _at(sign))

    def entry(self, key: Token, value: Token | list[Token]) -> _Entry:
        return _Entry(key, value)

    def items(self, *items: Token) -> list[Token]:
        return list(items)

    def edge(
        self, source: Token, target: Token, _: Any = None, when: Condition | None = None
    ) -> definition.Edge:
        return definition.Edge(str(source), str(target), when, _at(source))

    def binary(self, left: Condition, operator: Token, right: Condition) -> Operation:
        return _operation(operator, left, right)

    def unary(self, operator: Token, operand: Condition) -> Operation:
        return _operation(operator, operand)

    def reference(self, name: Token) -> Name:
        return Name(str(name), _at(name))

    def constant(self, literal: Token) -> Constant:
        return Constant(_scalar(literal))


def _operation(operator: Token, *operands: Condition) -> Operation:
    depth = 1 + max(operand.depth if isinstance(operand, Operation) else 0 for operand in operands)
    if depth > MAX_NESTING:
        raise Unreadable(_at(operator), f"the condition is nested more than {MAX_NESTING} operators deep")
    return Operation(str(operator), operands, depth)


def _type(written: _WrittenType, diagnostics: Diagnostics) -> Type:
    name = str(written.name)
    if name not in _TYPES:
        diagnostics.error(_at(written.name), f"{name} is not a type{diagnostics.advice(name, _TYPES)}")
    elif len(written.arguments) != _TYPE_ARGUMENTS.get(name, 0):
        diagnostics.error(_at(written.name), f"this type is written {_TYPES[name]}")
    else:
        return (name, *(_type(argument, diagnostics) for argument in written.arguments))
    return ("any",)


def _agent(block: _Block, diagnostics: Diagnostics) -> definition.Agent:
    name, *entries = block.items
    agent = definition.Agent(str(name), at=_at(block.keyword))
    seen: set[str] = set()
    for key, value in entries:
        if key not in _PROPERTIES:
            diagnostics.error(
                _at(key), f"{key} is not a property of an agent{diagnostics.advice(key, _PROPERTIES)}"
            )
        elif key in seen:
            diagnostics.error(_at(key), f"duplicate key: {key} is set twice in {name}")
        elif not _is(_PROPERTIES[key], value):
            diagnostics.error(_at(key), f"{key} must be {_PROPERTIES[key]}")
        else:
            setattr(
                agent, key, [_scalar(item) for item in value] if isinstance(value, list) else _scalar(value)
            )
        seen.add(key)
    return agent


def _is(kind: str, value: Token | list[Token]) -> bool:
    if isinstance(value, list):
        wanted = {"a list of strings": "a string", "a list of names": "a name"}.get(kind)
        return wanted is not None and all(_is(wanted, item) for item in value)
    return _SPOKEN.get(value.type, "a name") == kind and value.type not in ("TRUE", "FALSE")


def _settings(block: _Block, diagnostics: Diagnostics) -> Iterator[definition.Setting]:
    for key, value in block.items:
        if isinstance(value, list) or _is("a name", value):
            diagnostics.error(_at(key), f"{key} must be a string, a number, true or false")
        else:
            yield definition.Setting(str(key), _scalar(value), _at(key))


def _scalar(token: Token) -> Scalar:
    if token.type == "NUMBER":
        if len(token) > MAX_DIGITS:
            raise Unreadable(_at(token), f"the number has more than {MAX_DIGITS} digits")
        return definition.whole_if_possible(float(token)) if "." in token else int(token)
    if token.type in ("TRUE", "FALSE"):
        return token.type == "TRUE"
    return _text(token) if token.type in _STRINGS else str(token)


def _text(token: Token) -> str:
    if token.type == "STRING":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), token[1:-1])
    lines = token[3:-3].split("\n")
    filled = [place for place, line in enumerate(lines) if line.strip()]
    if not filled:
        return ""
    indent = min(len(lines[place]) - len(lines[place].lstrip(" \t")) for place in filled)
    return "\n".join(line[indent:] for line in lines[filled[0] : filled[-1] + 1])


def _at(token: Token) -> Position:
    return Position(token.line or 1, token.column or 1)

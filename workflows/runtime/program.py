"""The program: its flags, its output and its exit code."""

import argparse
import contextlib
import contextvars
import io
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, TextIO, cast

from ..state_values import read_input
from .messages import answer_message, text_message
from .reporting import (
    LISTENERS,
    PRINTING,
    OutOfTime,
    RunError,
    SetupError,
    Stopped,
    as_text,
    described,
    report,
)
from .tracing import record_content, span, start_tracing
from .workflow import Workflow

# Runs the workflow on its framework, and keeps the state that it is given up to date.
Play = Callable[[dict[str, Any]], None]


def given_input(source: str | None) -> dict[str, Any]:
    try:
        return read_input(source) if source else {}
    except ValueError as error:
        raise SetupError(str(error)) from None


def execute(workflow: Workflow, play: Play, state: dict[str, Any], output_variable: str | None) -> str:
    """Keeps `state` current, and returns the answer.

    The framework has its own thread, so that no model or tool outlasts the time-out.
    """
    failures: list[BaseException] = []

    def work() -> None:
        try:
            play(state)
        except BaseException as error:
            failures.append(error)

    names = {"gen_ai.workflow.name": workflow.name, "gen_ai.agent.name": workflow.name}
    with span("invoke_workflow", workflow.name, names) as current:
        record_content(current, {"gen_ai.input.messages": [text_message("user", as_text(state))]})
        worker = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
        worker.start()
        limit = workflow.timeout_seconds
        worker.join(limit and min(limit, threading.TIMEOUT_MAX))
        if worker.is_alive():
            raise OutOfTime(f"the workflow timed out after {limit} s (timeout_seconds)")
        if failures:
            raise failures[0]
        if output_variable and state.get(output_variable) is None:
            raise RunError(f"the workflow ended without setting {output_variable}")
        answer = as_text(state[output_variable]) if output_variable else workflow.last_reply
        record_content(current, {"gen_ai.output.messages": [answer_message(answer)]})
    return answer


def stop(number: int, frame: object) -> None:
    ignore_signals()
    raise Stopped(number)


def ignore_signals() -> None:
    """Ignores further signals, so that the state is still printed and the spans are still sent."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def claim_stdout() -> TextIO:
    """The real stdout, as UTF-8. Whatever else prints there, such as a tool, goes to stderr from now on."""
    for stream in (sys.stdout, sys.stderr):
        cast(io.TextIOWrapper, stream).reconfigure(
            encoding="utf-8", errors="backslashreplace", line_buffering=True
        )
    result = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(2, 1)
    return result


def command_line(workflow: Workflow, description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-i", "--input", metavar="FILE", help="state as JSON; - is stdin (or OAF_INPUT_FILE)")
    parser.add_argument("--tools", metavar="MODULE", help="the tools' module or .py file (or OAF_TOOLS)")
    parser.add_argument(
        "--answer", metavar="VARIABLE", choices=list(workflow.rules), help="the answer in spans and events"
    )
    parser.add_argument("--events", action="store_true", help="print each event as a line of JSON instead")
    return parser.parse_args()


def main(workflow: Workflow, play: Play, description: str | None) -> None:
    arguments = command_line(workflow, description)
    stdout = claim_stdout()
    if arguments.events:
        LISTENERS.append(lambda event: print(json.dumps(event, default=str), file=stdout, flush=True))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)

    state = tracing = answer = failure = None
    try:
        given = workflow.starting_state(given_input(arguments.input or os.environ.get("OAF_INPUT_FILE")))
        tracing = start_tracing(workflow.name)
        workflow.load_tools(arguments.tools)
        workflow.import_providers()
        state = given
        answer = execute(workflow, play, state, arguments.answer)
    except (Exception, Stopped) as error:
        failure = error
    ignore_signals()

    # A run that failed still shows how far it came.
    final = None if state is None else {name: state.get(name) for name in workflow.rules}
    cause = described(failure) if failure else None
    with PRINTING, contextlib.suppress(BrokenPipeError):
        timed_out = isinstance(failure, OutOfTime)
        report(
            "end", cause and f"error: {cause}", state=final, answer=answer, error=cause, timed_out=timed_out
        )
        LISTENERS.clear()
        if final is not None and not arguments.events:
            print(json.dumps(final, ensure_ascii=False, indent=2), file=stdout, flush=True)
    if failure and state is not None:
        # An abandoned agent stops at its next report, and an ordinary exit would wait for its thread.
        PRINTING.acquire()
    if tracing:
        tracing.shutdown()
    if failure:
        sys.stdout.flush()
        os._exit(getattr(failure, "exit_code", 1))

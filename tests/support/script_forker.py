"""Runs generated scripts as programs, each in a fork of a process that has already imported the framework.

This file runs in a target's own environment. Its argument is a script, for what that imports. For each
line of JSON on stdin it runs `flow.py` in the `folder` that the line names, and prints the exit code.
"""

import gc
import json
import os
import runpy
import signal
import sys
import traceback

LIMIT_SECONDS = 120


def play(folder, arguments, environment):
    signal.alarm(LIMIT_SECONDS)
    os.chdir(folder)
    os.environ.update(environment)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(name, os.O_RDWR | os.O_CREAT), number)
    sys.argv = ["flow.py", *arguments]
    try:
        runpy.run_path("flow.py", run_name="__main__")
    except BaseException:
        traceback.print_exc()
        os._exit(99)
    os._exit(0)


if __name__ == "__main__":
    runpy.run_path(sys.argv[1])["WORKFLOW"].import_providers()
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            play(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

"""The interpreter's settings for commands that handle many spans or runs."""

import gc


def tune_for_bulk_work() -> None:
    # Spans and runs hold no cycles, and looking for some in each batch would cost a tenth of the time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)

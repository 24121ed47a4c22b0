"""The arguments that tools share. Their descriptions are all that an assistant knows of them."""

from typing import Annotated

from pydantic import Field

Where = Annotated[
    str,
    Field(
        description="A Lucene query, such as `agent:support AND verdict:fail AND time:>now-1d`. Empty is all "
        "runs. Fields include status (ok, error, timeout), verdict, scores.NAME.status, failed_tools, tools, "
        "experiment, case_id, conversation_id, version, model, finding, signal, diagnosis.category, "
        'duration_ms and usage.cost_usd. A bare word or "phrase" searches all text.'
    ),
]
RunId = Annotated[str, Field(max_length=64, description="A run's id, or the start of it.")]
Limit = Annotated[
    int, Field(ge=1, description="At most this many. A reply may hold fewer, and then has `next`.")
]
Start = Annotated[int, Field(ge=0, description="From the last reply's `next`.")]

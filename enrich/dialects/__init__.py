"""The ways in which frameworks write telemetry. A new dialect is one file and one line here."""

from . import (
    claude_code,
    crewai,
    genai,
    genai_logs,
    google_adk,
    haystack,
    langchain,
    langfuse,
    langsmith,
    litellm,
    livekit,
    llama_index,
    mlflow,
    openai_agents,
    openinference,
    openllmetry,
    pydantic_ai,
    smolagents,
    spring_ai,
    strands,
    vercel,
)

# Most senders mix the standard attributes with their own, so the standard is read first and the others
# correct it.
DIALECTS = (
    genai.DIALECT,
    genai_logs.DIALECT,
    pydantic_ai.DIALECT,
    google_adk.DIALECT,
    openinference.LABELS,
    openinference.DIALECT,
    openllmetry.DIALECT,
    langsmith.DIALECT,
    vercel.DIALECT,
    claude_code.DIALECT,
    crewai.DIALECT,
    litellm.DIALECT,
    livekit.DIALECT,
    spring_ai.DIALECT,
    langfuse.DIALECT,
    mlflow.DIALECT,
    # These frameworks are sent in the dialects above.
    langchain.DIALECT,
    openai_agents.DIALECT,
    llama_index.DIALECT,
    smolagents.DIALECT,
    haystack.DIALECT,
    strands.DIALECT,
)

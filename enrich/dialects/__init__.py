"""The ways in which frameworks write telemetry. A new dialect is one file and one line here."""

from . import (
    claude_code,
    crewai,
    genai,
    google_adk,
    langfuse,
    langsmith,
    litellm,
    livekit,
    mlflow,
    openinference,
    openllmetry,
    pydantic_ai,
    spring_ai,
    vercel,
)

# Most senders mix the standard attributes with their own, so the standard is read first and the others
# correct it.
DIALECTS = (
    genai.DIALECT,
    pydantic_ai.DIALECT,
    google_adk.DIALECT,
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
)

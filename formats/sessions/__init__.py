"""Files in which one run takes many records: the session logs of coding agents, and lists of messages."""

from .claude_code import ClaudeCode
from .codex import Codex
from .gemini_cli import GeminiCli
from .message_list import MessageList
from .session import Session

# The first to know a record opens a session with it.
SESSIONS: tuple[type[Session], ...] = (ClaudeCode, Codex, GeminiCli, MessageList)

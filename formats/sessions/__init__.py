"""Files in which one run takes many records: the session logs of coding agents, and lists of messages."""

from .message_list import MessageList
from .session import Session

# The first to know a record opens a session with it.
SESSIONS: tuple[type[Session], ...] = (MessageList,)

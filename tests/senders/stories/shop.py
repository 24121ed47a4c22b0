"""The bicycle shop in which every story plays."""

import re

SESSION, USER, VERSION = "chat-7", "ada", "1.4.0"

QUESTION = "Is my bike ready? The ticket is 4417. Text me if so."
ANSWER = "Your bike is ready, with a new chain. I could not text you."
TICKET = "Ticket 4417: new chain fitted, ready for Zoë"
NO_TEXTS = "the SMS gateway is down"
NOTE = "The chain was changed, and the bike can be fetched."

HOURS_QUESTION = "When is the workshop open on Saturday?"
HOURS_ANSWER = "On Saturday the workshop is open from 9 to 14."
PAGES = {
    "hours": "The workshop is open on Saturday from 9 to 14.",
    "holidays": "The workshop is closed on public holidays.",
    "prices": "A new chain costs 35 euros.",
}


def find_ticket(ticket: int) -> str:
    """Look a repair up.

    Args:
        ticket: The number on the ticket.
    """
    return TICKET


def send_text(text: str) -> str:
    """Send the customer a text message.

    Args:
        text: What to send.
    """
    raise RuntimeError(NO_TEXTS)


def embed(text: str) -> list[float]:
    words = re.findall(r"\w+", text.lower())
    return [0.01 + words.count(word) for word in ("workshop", "saturday", "open", "chain")]


def search(query: str) -> list[tuple[str, str, float]]:
    """The id, text and score of the two best pages."""
    return [("hours", PAGES["hours"], 0.9), ("holidays", PAGES["holidays"], 0.4)]

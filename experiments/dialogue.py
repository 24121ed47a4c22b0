"""The user's side of one conversation: the case's script, and then its simulated user."""

from typing import NamedTuple, Protocol

from ..connectors.chat import text_of
from ..connectors.result import AgentResult
from ..model.case import Case, case_prompts, case_summary, starts_mid_turn, turn_after
from ..model.conversation import SIMULATED_USER, Ending, Simulation
from ..model.divergence import DIVERGED
from ..model.errors import SpanjudgeError
from ..model.step import Step, tool_calls
from ..model.usage import Usage, summed_usage
from ..model.values import as_text

Said = dict[str, str]  # `role` is "user" or "assistant", and `content` is the words.


class Move(NamedTuple):
    """The user's next words, or else how the conversation ends."""

    text: str | None
    ended: Ending | None = None
    reason: str | None = None


class Player(Protocol):
    """One user in one conversation. Its methods raise SpanjudgeError if it cannot go on."""

    spent: list[Usage]

    async def move(self, seen: list[Said], questions: list[Step]) -> Move:
        """`questions` are what the agent waits to have approved."""

    async def departure(self, seen: list[Said], last: Move) -> str | None:
        """How it left its script, if it did."""


class Dialogue:
    def __init__(self, case: Case, player: Player | None) -> None:
        self._script = case_summary(case) if starts_mid_turn(case) else case_prompts(case)
        self._case, self._player = case, player
        self._max_turns = case.user.max_turns if case.user else 0
        self._turns = 0
        # Only what a real user would see: no tool's result, system prompt or expectation.
        self._seen: list[Said] = [
            {"role": str(message["role"]), "content": text}
            for message in case.history
            if message.get("role") in ("user", "assistant") and (text := text_of(message.get("content")))
        ]

    async def opening(self) -> str | AgentResult:
        """The first prompt, or the result of a conversation whose user could not begin."""
        move = await self._move([])
        if move.text is not None:
            return move.text
        cause = move.reason if move.ended == "user_failed" else "it ended before saying anything"
        result = AgentResult(status="error", error=f"the simulated user failed: {cause}")
        self._note(result, Simulation(ended="user_failed", reason=cause))
        return result

    async def after(self, prompt: str, result: AgentResult) -> str | None:
        """The next prompt, if any. What the simulated user did is noted in the result's metadata."""
        self._turns += 1
        if result.status != "ok" or (self._case.recorded_tools is not None and DIVERGED in result.metadata):
            self._note(result, Simulation(ended="diverged" if result.status == "ok" else "agent_failed"))
            return None
        if not self._player:
            turn = turn_after(self._case, self._turns, is_paused=result.stop_reason == "paused")
            return turn.input if turn else None
        questions = _questions(result)
        answer = result.output or "\n".join(asked.content or "" for asked in questions)
        self._seen += [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
        move = await self._move(questions)
        if move.text is not None and self._turns >= self._max_turns:
            move = Move(None, "max_turns")
        simulation = Simulation(ended=move.ended, reason=move.reason)
        if move.ended not in (None, "user_failed"):
            try:
                simulation.off_script = await self._player.departure(self._seen, move)
            except SpanjudgeError as error:
                simulation = Simulation(ended="user_failed", reason=str(error))
        self._note(result, simulation)
        return move.text

    async def _move(self, questions: list[Step]) -> Move:
        if self._turns < len(self._script):
            return Move(self._script[self._turns])
        if not self._player:
            return Move(None)
        try:
            return await self._player.move(self._seen, questions)
        except SpanjudgeError as error:
            return Move(None, "user_failed", str(error))

    def _note(self, result: AgentResult, simulation: Simulation) -> None:
        if self._player:
            spent, self._player.spent = self._player.spent, []
            simulation.usage = summed_usage(spent) if spent else None
            result.metadata[SIMULATED_USER] = simulation.model_dump(mode="json", exclude_none=True)


def _questions(result: AgentResult) -> list[Step]:
    """What a paused agent asks. Where it has no words, a real user would be shown the call."""
    if result.stop_reason != "paused":
        return []
    steps = result.trajectory or []
    asked = [step for step in steps if step.type == "approval" and step.outcome == "pending" and step.content]
    waiting = [call for call in tool_calls(steps) if call.state in ("pending", "unknown")]
    shown = [f"Allow {call.name} with {as_text(call.arguments or {})}?" for call in waiting]
    texts = [result.output] if result.output else shown or ["The agent waits for your approval."]
    return asked or [Step(type="approval", outcome="pending", content=text) for text in texts]

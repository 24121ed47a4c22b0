"""Which steps of two accounts of one run are the same step."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from itertools import islice

from ...model.draft import Draft
from ..content.agreement import fingerprint, same_arguments

Key = Callable[[Draft], Hashable]
Results = dict[int, int | None]  # The place of each action, with the place of its result.

# How far past unsuitable candidates a step looks for its twin. It keeps the cost linear.
_LOOKAHEAD = 32


def pair_steps(ours: list[Draft], theirs: list[Draft], results: tuple[Results, Results]) -> dict[int, int]:
    """Places in `ours`, each with the place of its twin in `theirs`."""
    pairing = _Pairing(ours, theirs)
    pairing.pair_actions()
    pairing.pair_results(*results)
    pairing.pair_words()
    pairing.pair_others()
    return pairing.pairs


def _by_id_and_arguments(step: Draft) -> Hashable:
    known = step.tool_call_id and step.arguments is not None
    return (step.tool_call_id, step.tool_name, fingerprint(step.arguments)) if known else None


def _by_id_and_name(step: Draft) -> Hashable:
    return (step.tool_call_id, step.tool_name) if step.tool_call_id else None


def _by_arguments(step: Draft) -> Hashable:
    return None if step.arguments is None else (step.tool_name, fingerprint(step.arguments))


def _by_name(step: Draft) -> Hashable:
    return (step.tool_name,)


def _by_words(step: Draft) -> Hashable:
    speaker = "assistant" if step.type == "response" else step.type
    return (speaker, " ".join(step.content.split())) if step.content else None


class _Pairing:
    def __init__(self, ours: list[Draft], theirs: list[Draft]) -> None:
        self.pairs: dict[int, int] = {}
        self._sides = (ours, theirs)
        self._taken: set[int] = set()
        self._unpaired: dict[tuple[str, ...], tuple[list[int], list[int]]] = {}
        our_ids, their_ids = ({s.tool_call_id for s in side if s.tool_call_id} for side in self._sides)
        # Some protocols make up their own ids. Only if some ids match does another id mean another call.
        self._ids_compare = not our_ids.isdisjoint(their_ids)

    def pair_actions(self) -> None:
        actions = ("action",)
        rounds: list[tuple[Key, Callable[[Draft, Draft], bool]]] = [
            (_by_id_and_arguments, self._may_be_one),
            (_by_id_and_name, self._may_be_one),
            (_by_arguments, self._may_be_one),
            (_by_name, self._alike),
        ]
        # First what leaves no doubt, so that the rest can be told apart by where it stands.
        for key, suits in rounds:
            self._match(actions, key, suits, evenly=True)
        for stretches in (self._stretches(actions), None):
            for key, suits in rounds:
                self._match(actions, key, suits, stretches=stretches)
        # What is left differs in name or in arguments, which the merge reports.
        self._match(actions, lambda step: step.tool_call_id, self._level, evenly=True)
        self._match(actions, lambda step: (step.tool_name, step.depth), self._may_be_one, evenly=True)

    def pair_results(self, our_results: Results, their_results: Results) -> None:
        for ours, theirs in list(self.pairs.items()):
            our_result, their_result = our_results[ours], their_results[theirs]
            if our_result is not None and their_result is not None:
                self._pair(our_result, their_result)
        # A result whose action one side missed.
        self._match(("tool_result",), lambda step: step.tool_call_id, self._level, evenly=True)

    def pair_words(self) -> None:
        self._pair_ends("response", -1)
        words = ("user", "thinking", "assistant", "response")
        for stretches in (self._stretches(words), None):
            self._match(words, _by_words, lambda ours, theirs: True, stretches=stretches)
        self._pair_ends("user", 0)

    def pair_others(self) -> None:
        kinds = ("approval", "retrieval", "guardrail")
        self._match(kinds, _by_words, lambda ours, theirs: True)
        self._match(kinds, lambda step: (step.type, step.outcome == "pending"), self._may_be_one)

    def _pair_ends(self, kind: str, end: int) -> None:
        """A run has one question and one answer, however each side words them."""
        ours, theirs = (
            [at for at, step in enumerate(side) if step.type == kind and (kind != "user" or not step.depth)]
            for side in self._sides
        )
        if ours and theirs and ours[end] not in self.pairs and theirs[end] not in self._taken:
            self._pair(ours[end], theirs[end])

    def _pair(self, ours: int, theirs: int) -> None:
        self.pairs[ours] = theirs
        self._taken.add(theirs)

    def _may_be_one(self, ours: Draft, theirs: Draft) -> bool:
        both_have_ids = self._ids_compare and ours.tool_call_id and theirs.tool_call_id
        return not both_have_ids or ours.tool_call_id == theirs.tool_call_id

    def _alike(self, ours: Draft, theirs: Draft) -> bool:
        return self._may_be_one(ours, theirs) and same_arguments(ours.arguments, theirs.arguments)

    @staticmethod
    def _level(ours: Draft, theirs: Draft) -> bool:
        return ours.depth == theirs.depth

    def _left(self, kinds: tuple[str, ...]) -> tuple[list[int], list[int]]:
        """The places of each side's unpaired steps of these kinds."""
        ours, theirs = self._unpaired.get(kinds) or (
            [place for place, step in enumerate(side) if step.type in kinds] for side in self._sides
        )
        left = [at for at in ours if at not in self.pairs], [at for at in theirs if at not in self._taken]
        self._unpaired[kinds] = left
        return left

    def _stretches(self, kinds: tuple[str, ...]) -> list[dict[int, int]]:
        """For each side's unpaired steps, how many paired steps come before each."""
        sides = zip(self._left(kinds), (sorted(self.pairs), sorted(self._taken)), strict=True)
        return [{place: bisect_left(paired, place) for place in left} for left, paired in sides]

    def _match(
        self,
        kinds: tuple[str, ...],
        key: Key,
        suits: Callable[[Draft, Draft], bool],
        *,
        evenly: bool = False,
        stretches: list[dict[int, int]] | None = None,
    ) -> None:
        """Pairs unpaired steps of equal key in order. `evenly` asks that both sides have equally many."""
        if not all(left := self._left(kinds)):
            return
        groups: list[defaultdict[Hashable, list[int]]] = [defaultdict(list), defaultdict(list)]
        for side, steps in enumerate(self._sides):
            for place in left[side]:
                if (found := key(step := steps[place])) is not None:
                    group = (found, stretches[side][place], step.depth) if stretches else found
                    groups[side][group].append(place)
        for group, ours in groups[0].items():
            theirs = groups[1].get(group, [])
            if not theirs or (evenly and len(ours) != len(theirs)):
                continue
            waiting = deque(theirs)
            for place in ours:
                for other in islice(waiting, _LOOKAHEAD):
                    if suits(self._sides[0][place], self._sides[1][other]):
                        waiting.remove(other)
                        self._pair(place, other)
                        break

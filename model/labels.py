"""Each person's label is a score of its own. A run shows what they say together."""

from collections.abc import Sequence

from .score import Score


def stored_key(name: str, score: Score) -> str:
    """Of the scores with one key, the newest counts. A label's fingerprint stands for its author."""
    return f"{name}@{score.fingerprint}" if score.kind == "label" and score.fingerprint else name


def name_of(key: str, score: Score) -> str:
    return key.removesuffix(f"@{score.fingerprint}") if score.kind == "label" else key


def is_removed(label: Score) -> bool:
    """A removed label is written over, so that a build which read it earlier cannot bring it back."""
    return label.kind == "label" and label.details.get("removed") is True


def joint_label(labels: Sequence[Score]) -> Score:
    """The verdict of most of the current labels, and `fail` in a tie. `details.labels` has each person's."""
    newest_first = sorted(labels, key=lambda one: -one.scored_at.timestamp() if one.scored_at else 0)
    current = [one for one in newest_first if not one.stale] or newest_first[:1]
    votes = {status: [one for one in current if one.status == status] for status in ("fail", "pass")}
    shown = (max(votes.values(), key=len) or current)[0]
    if len(labels) == 1:
        return shown
    own = {"status", "value", "category", "explanation", "scored_at", "stale"}
    each = [{"by": one.details.get("by")} | one.model_dump(mode="json", include=own) for one in newest_first]
    return shown.model_copy(update={"details": shown.details | {"labels": each}})

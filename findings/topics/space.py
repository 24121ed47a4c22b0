"""Requests as vectors that any model places alike: unrelated ones have a similarity near 0."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from ...model.batches import batches
from ...model.values import digest
from ...project.topics import VECTOR
from ...store.base import Store
from ...store.records import StoredDocument
from ..meaning import Embedder, Vector

_AT_ONCE = 256
# Some models find all texts similar. What these share is taken out of every vector.
_UNRELATED = (
    "What will the weather be on Sunday?|Write a poem about the sea|My laptop does not start|"
    "How long should rice cook?|Book a table for two|Who won the match last night?|"
    "Translate this letter into French|I have had a headache since Monday|Explain how volcanoes form|"
    "Is this contract legal?|Play some jazz|Fix the failing test|Where is the nearest station?|"
    "Summarise the meeting notes|How do I train a puppy?|Tell me a joke|What is a fair rent here?|"
    "Remind me to water the plants|Can you recommend a novel?|When did the Roman empire end?|"
    "I need new tyres|Convert miles to kilometres|Please draw a chart of sales|Why is the sky blue?|"
    "Wie spät ist es in Tokio?|Je cherche un cadeau pour ma sœur|¿Cómo se pinta una pared?|"
    "Quero aprender a nadar|Как заточить нож?|这个字怎么读？|おすすめの映画を教えて|ما هي أكبر صحراء؟"
)


@cache
def _embedder(name: str, base: Path) -> Embedder:
    """All projects of a process share it."""
    return Embedder(name, base, "topics.model")


class Space:
    """It loads the model when a text needs it."""

    def __init__(self, store: Store, model: str, base: Path) -> None:
        self._store, self.model = store, model
        self._base = base if (base / Path(model).expanduser()).is_dir() else Path()

    def vectors(self, texts: Mapping[str, str]) -> dict[str, Vector]:
        """`texts` has a run for each. Each text is embedded once, and its vector is erased with that run."""
        found: dict[str, Vector] = {}
        for some in batches(sorted(texts, key=len), _AT_ONCE):
            ids = {digest([self.model, text]): text for text in some}
            stored = {one.id: one.body["vector"] for one in self._store.get_documents(VECTOR, ids)}
            if made := self.unstored([text for id_, text in ids.items() if id_ not in stored]):
                new = {id_: Embedder.packed(made[text]) for id_, text in ids.items() if text in made}
                self._store.put_derived(
                    [
                        StoredDocument(VECTOR, id_, {"vector": one}, [texts[ids[id_]]])
                        for id_, one in new.items()
                    ]
                )
                stored |= new
            found |= {ids[id_]: Embedder.unpacked(packed) for id_, packed in stored.items()}
        return found

    def unstored(self, texts: Sequence[str]) -> dict[str, Vector]:
        bare = {text: " ".join(text.replace("…", "").split()) for text in texts}
        made = _embedder(self.model, self._base).vectors(list(bare.values())) if texts else {}
        return {text: Embedder.centre([made[bare[text]] - self._common]) for text in texts}

    @cached_property
    def _common(self) -> Vector:
        vectors = _embedder(self.model, self._base).vectors(_UNRELATED.split("|"))
        return sum(vectors.values()) / len(vectors)

"""How well topics match known intents, and what they take. Needs scikit-learn, and CLINC150 as JSON Lines.

    python benchmarks/topics.py FILE.jsonl.gz [--draws 5] [--in-parts 10] [--runs 100000]

Each line has a `text` and an `intent`. With `--runs`, each request is repeated, with another order number.
"""

import argparse
import gzip
import json
import random
import resource
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

from spanjudge.jobs import api
from spanjudge.model.batches import batches
from spanjudge.model.run import Run
from spanjudge.project.topics import TOPIC_FIELD
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.records import Build

_INTENTS, _OUT_OF_SCOPE = 20, "oos"


def drawn(by_intent: dict[str, list[str]], seed: int) -> list[tuple[str, str]]:
    """20 intents, of 100 down to 24 requests, and 50 requests that belong to none."""
    chance = random.Random(seed)
    intents = chance.sample(sorted(by_intent.keys() - {_OUT_OF_SCOPE}), _INTENTS)
    sizes = {intent: 100 - 4 * place for place, intent in enumerate(intents)} | {_OUT_OF_SCOPE: 50}
    asked = [
        (text, intent) for intent, size in sizes.items() for text in chance.sample(by_intent[intent], size)
    ]
    return chance.sample(asked, len(asked))


def builds(asked: list[tuple[str, str]], count: int) -> Iterator[Build]:
    start = datetime.now(UTC) - timedelta(seconds=count)
    for number, (text, _) in enumerate(islice(cycle(asked), count)):
        said = text if number < len(asked) else f"{text} #{number}"
        run = Run(id=f"{number:032x}", input=said, started_at=start + timedelta(seconds=number))
        yield Build(run.id, run, received_ns=time.time_ns())


def measure(asked: list[tuple[str, str]], count: int, parts: int) -> tuple[str, list[str], list[str]]:
    with tempfile.TemporaryDirectory() as folder, api.open_project(folder) as project:
        seconds, waiting = 0.0, builds(asked, count)
        for _ in range(parts):
            for some in batches(islice(waiting, -(-count // parts)), 500):
                project.store.write_builds(some)
            began = time.process_time()
            topics = api.topics(project)
            seconds += time.process_time() - began
        placed = {int(r.id, 16): r.values[0] for r in project.store.run_values(EVERYTHING, [TOPIC_FIELD])}
    pairs = [(intent, placed[number] or "") for number, (_, intent) in enumerate(asked[:count])]
    apart = [not topic for intent, topic in pairs if intent == _OUT_OF_SCOPE]
    news = sum(bool(topic.news) for topic in topics)
    text = f"{len(topics)} topics, {news} as news, {sum(apart)}/{len(apart)} apart, {seconds:.0f} s of CPU"
    known = [pair for pair in pairs if pair[0] != _OUT_OF_SCOPE]
    return text, [intent for intent, _ in known], [topic for _, topic in known]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=200)
    parser.add_argument("--in-parts", type=int, default=1, help="Bring topics up to date this often.")
    parser.add_argument("--runs", type=int)
    options, by_intent = parser.parse_args(), defaultdict(list)
    with gzip.open(options.file, "rt") as lines:
        for row in map(json.loads, lines):
            by_intent[row["intent"]].append(row["text"])
    draws = (drawn(by_intent, options.seed + draw) for draw in range(options.draws))
    results = [measure(asked, options.runs or len(asked), options.in_parts) for asked in draws]
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
    from sklearn.metrics import adjusted_mutual_info_score  # Only now, or it would count as memory.

    for text, intents, topics in results:
        print(f"adjusted mutual information {adjusted_mutual_info_score(intents, topics):.3f}: {text}")


if __name__ == "__main__":
    main()

"""A job in parts on a Dask cluster. Workers use the store themselves, and send back only tallies."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...model.batches import batches
from ...model.errors import BadInput, Unreachable
from ...model.score import ScoreRecord, score_id
from ...model.staleness import newest_scores
from ...project.project import Project
from ...store.base import Store
from ..scorer import Scorer
from .budget import Budget
from .job import ScoringJob
from .rescoring import Rescoring
from .tally import Tally
from .worker_setup import WorkerSetup, WrittenEvaluators

_LARGEST_PART = 1000
_PARTS_A_THREAD = 4
_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 120

_log = logging.getLogger("spanjudge.reevaluate")


@dataclass(frozen=True, repr=False)
class _Task:
    setup: WorkerSetup
    started_at: datetime
    concurrency: int
    max_cost: float | None
    dry_run: bool


async def score_on_dask(
    address: str,
    project: Project,
    written: WrittenEvaluators,
    job: ScoringJob,
    ids: Iterable[str],
    *,
    dry_run: bool,
) -> None:
    """Dask gives a dead worker's parts to the others."""
    task = _Task(
        WorkerSetup.pack(project, written, job),
        job.started_at,
        written.concurrency,
        job.max_cost_usd,
        dry_run,
    )
    client = await _connect(address)
    under_way: dict[asyncio.Task[Tally], int] = {}
    try:
        threads = await _threads(client, address)
        size = min(_LARGEST_PART, job.matched // (_PARTS_A_THREAD * threads) + 1)
        parts, has_money = enumerate(batches(ids, size)), True
        while True:
            while has_money and len(under_way) < 2 * threads and (numbered := next(parts, None)):
                number, part = numbered
                future = client.submit(_score_part, task, " ".join(part), key=f"spanjudge-{job.id}-{number}")
                under_way[asyncio.create_task(_result(future, address))] = len(part)
            if not under_way:
                return
            ended, _ = await asyncio.wait(under_way, timeout=5, return_when=asyncio.FIRST_COMPLETED)
            for one in ended:
                job.add(tally := one.result())
                has_money &= tally.done == under_way.pop(one)
            threads = await _threads(client, address)
    finally:
        for one in under_way:
            one.cancel()
        await asyncio.gather(*under_way, return_exceptions=True)
        await client.close()


async def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise BadInput("--dask needs `pip install 'spanjudge[dask]'`") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Each fault that matters is raised too.
    try:
        get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise BadInput(f"--dask {address!r} must be a scheduler's address, such as tcp://HOST:8786") from None
    try:
        return await Client(address, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:  # Such as tls:// with no certificate configured.
        raise BadInput(f"--dask {address}: {error}") from None
    except OSError:
        raise Unreachable(f"cannot reach a Dask scheduler at {address}") from None


async def _threads(client: Any, address: str) -> int:
    """Waits for a cluster that is still starting, or is replacing its workers."""
    began, told = time.monotonic(), False
    while time.monotonic() - began < _NO_WORKER_SECONDS:
        try:
            if threads := sum((await client.nthreads()).values()):
                return int(threads)
        except (OSError, AttributeError, RuntimeError):  # A client that lost its scheduler has none to ask.
            raise Unreachable(f"lost the Dask scheduler at {address}") from None
        if not told:
            _log.warning("waiting for a worker to join %s", address)
            told = True
        await asyncio.sleep(0.5)
    raise Unreachable(f"the Dask cluster at {address} had no worker for {_NO_WORKER_SECONDS} s")


async def _result(future: Any, address: str) -> Tally:
    try:
        tally: Tally = await future
    except (BadInput, Unreachable):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise Unreachable(f"the Dask cluster at {address} could not finish a part: {cause}") from None
    return tally


def _score_part(task: _Task, ids: str) -> Tally:
    """On a worker. The ids are one text, because Dask would look into each item of a list."""
    evaluators, tally = task.setup.evaluators(), Tally()

    async def score(project: Project) -> None:
        store = project.store
        left = _count_earlier_attempt(store, task, ids.split(), tally)
        budget = None if task.max_cost is None else Budget(store, task.setup.job_id, task.max_cost)
        async with aclosing(Scorer(project, evaluators)):
            await Rescoring(
                project, evaluators, tally, concurrency=task.concurrency, budget=budget, dry_run=task.dry_run
            ).over(left)

    with task.setup.project() as project:
        asyncio.run(score(project))
    return tally


def _count_earlier_attempt(store: Store, task: _Task, ids: list[str], tally: Tally) -> list[str]:
    """What a dead worker stored is this job's work, though its tally is lost. Gives the other ids."""
    versions = task.setup.fingerprints

    def is_ours(record: ScoreRecord) -> bool:
        at = record.score.scored_at
        return versions.get(record.name) == record.score.fingerprint and bool(at and at >= task.started_at)

    wanted = [score_id(run_id, name, version) for run_id in ids for name, version in versions.items()]
    begun = {record.run_id for record in store.get_scores(wanted) if is_ours(record)}
    history: defaultdict[str, list[ScoreRecord]] = defaultdict(list)
    for record in store.read_scores(begun):
        history[record.run_id].append(record)
    for records in history.values():
        earlier = newest_scores(record for record in records if not is_ours(record))
        ours = list(filter(is_ours, records))
        tally.count({name: score.status for name, score in earlier.items()}, ours, ours)
    if history:  # It may have died before it showed them on their runs.
        store.add_scores([record for records in history.values() for record in records if is_ours(record)])
    return [run_id for run_id in ids if run_id not in history]

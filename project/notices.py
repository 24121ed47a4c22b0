"""What the owner of a store should know about the runs in it."""

from ..model.wording import counted
from ..store.aggregates import Count
from ..store.conditions import EVERYTHING, IMPROVABLE, UNCONVERTED, Exists
from ..store.fields import attribute_field
from ..store.records import ENRICHMENT
from .project import Project


def store_notices(project: Project) -> list[str]:
    listed = project.settings.attributes
    measures = [
        Count(IMPROVABLE),
        Count(UNCONVERTED),
        *(Count(Exists(attribute_field(*item))) for item in listed.items()),
    ]
    (whole,) = project.store.aggregate(EVERYTHING, (), measures)
    earlier, unconverted, *having = whole.values
    notices = [
        f"`attributes` lists {key!r}, but no run has it{'' if kind == 'keyword' else f' as a {kind}'}. "
        "Check its spelling against a span's attributes; if it was listed after the runs were built, "
        "run `spanjudge runs rebuild`"
        for (key, kind), runs in zip(listed.items(), having, strict=True)
        if whole.runs and not runs
    ]
    if earlier:
        notices.append(
            f"an earlier version built {counted(earlier, 'run')}; `spanjudge runs rebuild --where "
            f"'NOT enrichment:>={ENRICHMENT}'` adds what this version reads from the same evidence, and "
            "keeps labels current"
        )
    if unconverted:
        notices.append(
            f"the store's upgrade has {counted(unconverted, 'run')} left to convert, which queries by "
            "`complete`, `ended_at` or a note's words may miss; any command, or `serve`, goes on with it"
        )
    return notices

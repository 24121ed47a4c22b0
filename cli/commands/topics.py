"""`spanjudge topics`: what users ask for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import console, note, one_line, print_json

if TYPE_CHECKING:
    from ...findings.topics.views import Topic

TopicId = Annotated[str, typer.Argument(metavar="ID", help="A topic's id, or the start of one.")]


def list_(
    where: WhereOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Group what users ask for into topics, and list them. The first call downloads a model."""
    from ...findings.topics.views import list_topics, update_topics
    from ...model.wording import counted
    from ...project.project import open_project

    with open_project(store, config) as project:
        update_topics(project, where)
        found = list_topics(project.store, where)
    topics = [topic for topic in found if topic.id]
    if as_json:
        for topic in topics:
            print_json(topic.model_dump(mode="json"))
    elif topics:
        _print_table(topics)
        apart = sum(topic.runs for topic in found if not topic.id)
        rest = f"{counted(apart, 'run')} fit no topic: --where 'NOT topic:*'. " if apart else ""
        note(f"{rest}`spanjudge runs list --where topic:{topics[0].id}` lists a topic's runs.")
    else:
        runs = "matching" if where else "production"
        note(f"No topics among the {runs} runs in {project.store.name}. One takes five similar requests.")


def _print_table(topics: Sequence["Topic"]) -> None:
    from rich.text import Text

    from .. import figures
    from ..report_tables import table

    made = table("id", "topic", "runs", "trend", "went wrong", "cost", "p50")
    made.columns[0].no_wrap = True
    for topic in topics:
        made.add_row(
            topic.id,
            Text(one_line(topic.title, 80)),
            f"{topic.runs:,} ({topic.share:.1%})",
            topic.news or topic.trend.direction,
            f"{topic.went_wrong / topic.runs:.0%}",
            figures.cost(topic.cost_usd),
            figures.duration(topic.latency_ms.p50),
        )
    console().print(made)


def rename(
    topic_id: TopicId,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="An empty one brings back the learnt title.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Give a topic a title of your own."""
    from ...findings.topics.views import rename_topic
    from ...project.project import open_project

    with open_project(store, config) as project:
        renamed = rename_topic(project, topic_id, title)
    if as_json:
        print_json({"id": renamed})
    else:
        print(f"Topic {renamed} is renamed.")


def merge(
    topic_id: TopicId,
    others: Annotated[list[str], typer.Argument(metavar="OTHER...", help="The topics that it takes in.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Make several topics one. It keeps the first one's id and title."""
    from ...findings.topics.views import merge_topics
    from ...project.project import open_project

    with open_project(store, config) as project:
        kept = merge_topics(project, topic_id, others)
    if as_json:
        print_json({"id": kept})
    else:
        print(f"They are now the topic {kept}.")


def register(app: typer.Typer) -> None:
    commands = group(app, "topics", "What users ask for, and where the agent does badly.")
    commands.command("list")(list_)
    for command in (rename, merge):
        commands.command()(command)

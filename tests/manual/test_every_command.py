"""No command or example enters the manual without a test, and none names a flag that the real command lacks."""

import ast
import contextlib
import re
import shlex

import click
import pytest

from tests.manual.pages import PAGES, ROOT, blocks, example, mentions
from tests.manual.reader import INSTALLS, Reader
from tests.manual.test_following import GUIDES
from tests.rig import until
from triggerer.cli import main
from triggerer.client.records import TASK_STATES

#: The blocks that are no examples, by page and language.
DIAGRAMS = [("docs/explanation/architecture.md", "")] * 2 + [("docs/explanation/concepts.md", "mermaid")]
COMMANDS = "docs/reference/commands.md"
#: What `test_the_whole_commands_in_sentences_succeed` leaves to other tests.
TYPED_APART = re.compile(
    r"(airflow(?! serve)|celery|docker|git|helm|kubectl|make|pg_\w+|pip|psql|pytest|python3?|uv) |\.ci/|\.venv/"
    r"|triggerer (serve|airflow|step)"
)


def commands(page):
    return [command for block in blocks(page) for command in block.commands]


def asked_for(function, count):
    """The arguments with which the tests call a function of `pages`."""
    sources = [path.read_text() for path in (ROOT / "tests").rglob("test_*.py")]
    return [
        [ast.literal_eval(argument) for argument in call.args]
        for source in sources
        if f"{function}(" in source and "tests.manual" in source
        for call in ast.walk(ast.parse(source))
        if isinstance(call, ast.Call) and ast.unparse(call.func).removeprefix("pages.") == function
        if [type(argument) for argument in call.args] == [ast.Constant] * count
    ]


def test_every_python_example_is_run_by_a_test_or_brings_its_own():
    run = {example(*arguments) for arguments in asked_for("example", 2)}
    alone = [each for page in PAGES for each in blocks(page) if each.language == "python" and not each.file]
    unrun = [each for each in alone if not (each.text in run or each.excerpt_of or "def test_" in each.text)]
    assert [each.section for each in unrun] == [], "run these in test_examples.py"


def test_every_command_in_a_sentence_is_typed_by_a_test():
    typed = [command for page in PAGES for command in commands(page)] + [each for (each,) in asked_for("named", 1)]
    wanted = {line for page in PAGES if page != COMMANDS for line in mentions(page) if TYPED_APART.match(line)}
    untyped = [line for line in sorted(wanted) if not any(f"{each} ".startswith(f"{line} ") for each in typed)]
    assert untyped == [], "type these with `named`"


def test_every_block_is_typed_saved_or_loaded_by_a_test():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    followed = {*GUIDES, *re.findall(r'\.follow\("([^"]+)"\)', source)}
    unfollowed, unused = [], []
    for page in PAGES:
        for block in blocks(page):
            if block.commands or block.file:
                unfollowed += [] if {page, block.section} & followed else [block.section]
            elif block.language != "python":
                unused.append((page, block.language))
    assert unfollowed == [], "have a `Reader` follow these"
    assert unused == DIAGRAMS, "put a file's name in a comment on its first line, and output right after its command"


def test_no_block_has_a_fence_that_the_tests_do_not_read():
    for page in PAGES:
        read = sum(1 if block.output is None else 2 for block in blocks(page))
        assert len(re.findall(r"(?m)^[ >]*(```|~~~)", (ROOT / page).read_text())) == 2 * read, page


def test_the_commands_that_quick_tests_skip_are_in_the_manual():
    assert set(INSTALLS) <= {command for page in PAGES for command in commands(page)}


def test_the_diagram_of_states_names_real_ones():
    [diagram] = blocks("docs/explanation/concepts.md#a-tasks-states")
    assert set(re.findall(r"--> (\w+)", diagram.text)) == set(TASK_STATES) - {"cancelled"}


def parse(line):
    """Parse as the real command does, and run nothing."""
    command, context, words = main, None, shlex.split(line)[1:]
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        context = click.Context(command, parent=context)
        _, command, words = command.resolve_command(context, words)
    if words or not isinstance(command, click.Group):
        with contextlib.suppress(click.exceptions.Exit):  # As after --help.
            command.make_context(command.name, words, parent=context)


def test_every_triggerer_command_parses(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for folder in ("dags", "moved"):  # `audit` looks for its paths while it parses.
        (tmp_path / folder).mkdir()
    refused = []
    for page in PAGES:
        mentioned = mentions(page)
        for text in commands(page) + mentioned:
            for line in re.findall(r"(?:^|&& |-- |^\w+=\S+ )(triggerer (?!COMMAND)[^&|;>]+)", text):
                try:
                    parse(line)
                except click.UsageError as error:
                    # A sentence may name a command or a flag without its arguments.
                    incomplete = isinstance(error, click.MissingParameter) or "requires an argument" in error.message
                    if not (incomplete and text in mentioned):
                        refused.append(f"{page}: {line}: {error.format_message()}")
    assert refused == []


async def test_the_whole_commands_in_sentences_succeed(service, monkeypatch):
    def is_whole(line):
        with contextlib.suppress(click.UsageError):
            parse(line)
            return True

    monkeypatch.chdir(service.folder)
    service.write("with DAG('daily', schedule='@daily'): PythonOperator(task_id='load', python_callable=lambda: 1 / 0)")
    service.write("with DAG('once'): EmptyOperator(task_id='only')", "once.py")
    names = {"DAG": "daily", "DAG_ID": "daily", "RUN": "latest", "TASK": "load", "DATE": "2026-01-05"}
    names |= {"DIR": "dags", "FILE": "dags/once.py"}
    wanted = re.compile(r"triggerer (?!COMMAND)")
    lines = {line for page in PAGES for line in mentions(page) if wanted.match(line) and not TYPED_APART.match(line)}
    lines = sorted(filter(is_whole, {" ".join(names.get(word, word) for word in line.split()) for line in lines}))
    assert "triggerer why daily latest load" in lines
    await service.serve()
    async with Reader(service.folder, service.environment) as reader:
        await reader.type("triggerer backfill daily --from 2026-01-05 --to 2026-01-05")
        await until(lambda: service.count("failed"))
        for line in lines:
            await reader.type(line)


@pytest.mark.parametrize("line", ["triggerer wy orders", "triggerer waits --lat", "triggerer airflow why a b c d"])
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises(click.UsageError):
        parse(line)

"""The docs' examples run, and their links lead somewhere."""

import json
import re
import subprocess
import sys

from tests.manual.pages import PAGES, ROOT, anchor, blocks


def examples():
    """The Python blocks that stand alone. A file that a page has its reader save is run by following that page."""
    for page in PAGES:
        for place, block in enumerate(blocks(page)):
            if block.language == "python" and not block.excerpt_of and not block.file:
                yield re.sub(r"\W", "_", f"{page}_{place}").lower(), block.text


def test_each_excerpt_is_part_of_its_example():
    excerpts = [block for page in PAGES for block in blocks(page) if block.excerpt_of]
    assert excerpts
    for block in excerpts:
        assert block.text.partition("\n")[2] in (ROOT / block.excerpt_of).read_text()


async def test_every_python_example_loads_as_a_dag_file_and_its_tests_pass(service):
    tests = []
    for name, source in examples():
        path = service.dags / f"{name}.py"
        path.write_text(source)
        if re.search(r"^(async )?def test_", source, re.M):
            tests.append(path)
    checked = json.loads((await service.command("check", service.dags, "--json")).stdout)
    # Pages may each have a DAG of one name.
    assert [
        error for error in checked["errors"] if not re.search("defined in both|different triggers", error["error"])
    ] == []
    assert checked["dags"] and tests
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--asyncio-mode=auto", *tests]
    ran = subprocess.run(command, cwd=service.dags, env=service.environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_links_lead_to_files_and_headings():
    broken = []
    for page in map(ROOT.joinpath, PAGES):
        for file, section in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if section and target.is_file() else []
            if not target.exists() or (section and section not in map(anchor, headings)):
                broken.append(f"{page.name}: {file}#{section}")
    assert broken == []


def test_the_tests_that_the_guarantees_name_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/explanation/guarantees.md").read_text()))
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert named and named <= set(re.findall(r"def (test_\w+)", source))

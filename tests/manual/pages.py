"""The manual's pages, as the code blocks and the commands in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)


class Block(NamedTuple):
    language: str
    text: str
    #: The `text` block that follows it directly: what its last command prints.
    output: str | None
    #: Its page and the heading above it, as in a link.
    section: str

    @property
    def file(self):
        """Where the reader saves it, if its first line is a comment with a path."""
        return (named := re.match(r"# (\S+\.py|\S+\.yaml|\S*Dockerfile)\n", self.text)) and named[1]

    @property
    def excerpt_of(self):
        return (named := re.match(r"# From (\S+\.py)\n", self.text)) and named[1]

    @property
    def commands(self):
        """One for each line, with continued lines joined and comments left out."""
        lines = re.sub(r"\s*\\\n\s*", " ", self.text).splitlines()
        if self.language == "console":
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        elif self.language not in ("sh", "bash", "shell"):
            return []
        return [command for line in lines if (command := re.sub(r"(^|\s)# .*", "", line).strip())]


def anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def blocks(place):
    """Those of a page, or with `PAGE#ANCHOR` those between that heading and the next."""
    page, made = place.partition("#")[0], []
    text = (ROOT / page).read_text()
    for found in _BLOCK.finditer(text):
        heading = re.findall(r"(?m)^#+ (.*)", _BLOCK.sub("", text[: found.start()]))[-1]
        made.append(Block(found[2], re.sub(f"(?m)^{found[1]}", "", found[3]), found[4], f"{page}#{anchor(heading)}"))
    return [block for block in made if place in (page, block.section)]


def mentions(page):
    """The code in its sentences."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", _BLOCK.sub("", (ROOT / page).read_text()))]


def mention(page, start):
    """The one piece of code in its sentences that starts so."""
    [found] = {each for each in mentions(page) if each.startswith(start)}
    return found


def named(command, **words):
    """A command that a sentence names, with its placeholders filled in. test_every_command.py looks for these calls."""
    assert any(command in mentions(page) for page in PAGES), f"the manual no longer has `{command}`"
    return re.sub(r"[A-Z_]+", lambda word: str(words.get(word[0], word[0])), command)


def example(page, text):
    """The one Python block with this text, of a page under docs/. test_every_command.py looks for these calls."""
    [found] = [block.text for block in blocks(f"docs/{page}") if block.language == "python" and text in block.text]
    return found

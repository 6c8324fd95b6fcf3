"""What holds for all pages: their links lead somewhere, and their commands are ones that gwsel takes."""

import re
import shlex

import pytest

from gwsel.interfaces.cli.flags import parser_of
from tests.support.pages import DOCS

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", *sorted(DOCS.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them of the headings, where a repeated one gets a number."""
    slugs = [
        re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-")
        for each in re.findall(r"(?m)^#+ (.*)", prose(page))
    ]
    return {f"{slug}-{n}" if (n := slugs[:at].count(slug)) else slug for at, slug in enumerate(slugs)}


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", prose(PAGES[0]))) == {
        page.name for page in DOCS.glob("*.md")
    }


def test_every_command_that_is_shown_parses():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    lines = re.findall(r"(?m)^    gwsel (.*)", text)
    assert len(lines) > 30
    for line in lines:
        command, *words = shlex.split(line, comments=True)
        assert vars(parser_of(command).parse_args([word for word in words if not word.startswith("@")])), line

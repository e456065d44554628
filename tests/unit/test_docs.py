"""The manual's links lead somewhere, and each of its guides is tested."""

import re
import subprocess

import pytest

from tests.support.guides import GUIDES
from tests.support.toy import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("data/*/README.md")])


def read_prose(page):
    """Returns a page's text without its code blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def find_links(page):
    """Returns the target of each Markdown link that is not to the web."""
    return re.findall(r"\]\(((?!https?:)[^)]+)\)", read_prose(page))


def find_anchors(page):
    """Returns the anchor of each heading: in lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_broken(page, link):
    name, _, anchor = link.partition("#")
    target = page
    if name:
        target = page.parent / name
    if not target.exists():
        return True
    return anchor != "" and anchor not in find_anchors(target)


def find_broken_links(page):
    return [link for link in find_links(page) if is_broken(page, link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert find_broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## 1. A `step`\n[a](#1-a-step) [b](page.md) [c](#step) [d](gone.md)")

    assert find_links(page) == ["#1-a-step", "page.md", "#step", "gone.md"]
    assert find_broken_links(page) == ["#step", "gone.md"]


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in find_links(ROOT / "README.md")}

    assert set(ROOT.glob("docs/**/*.md")) <= linked


def test_every_page_that_another_file_names_exists():
    search = ["grep", "-rIhoE", r"docs/[a-z/-]+\.md", "src", "manifests", "profiles", "starter", "benchmarks"]
    named = subprocess.check_output(search, cwd=ROOT, text=True).split()

    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_guide_is_followed_by_a_test():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/integration/**/test_*.py"))
    followed = set(re.findall(r'guides\.follow\(\s*"([\w-]+)"', tests))

    assert followed == {guide.stem for guide in GUIDES.glob("*.md")}


def test_the_architecture_page_names_only_files_and_functions_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    references = re.findall(r"`(\w+/[\w/]+\.py)(?:::(\w+))?`", page)

    assert len(references) > 30
    for file, name in references:
        folder = ROOT if file.startswith("pipelines/") else ROOT / "src/sure_pipeline"
        source = (folder / file).read_text()
        if name:
            assert re.search(rf"\b(def|class) {name}\b", source), f"{file} has no {name}"

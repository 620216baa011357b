"""A hook for MkDocs: the files outside docs/ that pages link to become part of the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.nav import Navigation

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
_SECTIONS = ("Tutorials", "How to", "Reference", "Explanation")
_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {DOCS / file.src_uri: file for file in files.documentation_pages()}
    left = list(pages)
    while left:
        source = left.pop()
        if source.suffix != ".md":
            continue
        for link in _LINK.findall(pages[source].content_string):
            target = (source.parent / link).resolve()
            if target.exists() and not target.is_relative_to(DOCS) and target not in pages:
                pages[target] = File.generated(config, _place(target), content=_page(target))
                files.append(pages[target])
                left.append(target)
        pages[source].content_string = _relinked(pages[source].content_string, source)
    return files


def on_nav(nav: Navigation, config: MkDocsConfig, files: Files) -> Navigation:
    """The four forms in their usual order. The files from outside are reached by links alone."""
    sections = {item.title: item for item in nav.items if item.is_section}
    pages = [item for item in nav.items if item.is_page]
    nav.items = [*pages, *(sections[title] for title in _SECTIONS)]
    return nav


def _place(path: Path) -> str:
    """Its path in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix().removesuffix('.md').lstrip('.')}.md"


def _relinked(text: str, source: Path) -> str:
    up = "../" * _place(source).count("/")
    return _LINK.sub(lambda link: up + _place((source.parent / link[0]).resolve()), text)


def _page(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    shown = (each for each in found if each.is_file() and "__pycache__" not in each.parts)
    return "\n\n".join(
        f"# {each.relative_to(ROOT)}\n\n````{each.suffix[1:]}\n{each.read_text('utf-8')}````"
        for each in shown
    )

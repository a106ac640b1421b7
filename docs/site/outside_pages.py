"""A hook for MkDocs: makes pages of the files outside docs/ that the manual links to."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
PAGES = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
    "bench/report.md": "benchmark-report.md",
}
EXAMPLE = re.compile(r"\]\((?:\.\./)?(examples/[^)]+)\)")
LANGUAGES = {".py": "python", ".rs": "rust", ".cpp": "cpp", ".c": "c", ".h": "c", ".txt": "cmake"}


def listing(name: str) -> str:
    """A file, or every file of a folder."""
    path = ROOT / name
    text = f"# {name}\n"
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        text += f"\n## {file.name}\n" * path.is_dir()
        text += f"\n````{LANGUAGES[file.suffix]}\n{file.read_text('utf-8')}````\n"
    return text


def on_files(files: Files, config: Any) -> Files:
    for name, page in PAGES.items():
        text = re.sub(r"\]\((\.\./)?docs/", "](", (ROOT / name).read_text("utf-8"))
        files.append(File.generated(config, page, content=text))
    texts = [file.content_string for file in files.documentation_pages()]
    for name in sorted({name for text in texts for name in EXAMPLE.findall(text)}):
        files.append(File.generated(config, f"{name}.md", content=listing(name)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    for name, page in PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(name)}", f"]({page}", markdown)
    return EXAMPLE.sub(r"](\1.md)", markdown)

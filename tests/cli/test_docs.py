import re
import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_generated_pages_are_current():
    generator = runpy.run_path(str(ROOT / "docs" / "generate.py"))
    for path, page in generator["PAGES"].items():
        assert path.read_text(encoding="utf-8") == page(), "run `make docs`"


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

import re
from pathlib import Path

from assistant.config import Config, ConfigFile, Lanes
from capabilities.grants import Scope
from mcp_servers.kit.tools import Call
from tui.cli.main import equerry

DOCS = Path(__file__).parents[1] / "docs"


def test_the_sample_config_loads_and_shows_the_real_defaults(tmp_path):
    (sample,) = re.findall(r"```toml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)
    (tmp_path / "config.toml").write_text(sample)
    config = ConfigFile(tmp_path / "config.toml").current
    assert (config.lanes.mechanic, config.model_for("genius")) == (Lanes().mechanic, "large")
    for name in ("search_model", "undo", "shell"):
        assert getattr(config, name) == getattr(Config(), name)


def test_every_command_is_documented():
    page = (DOCS / "commands.md").read_text()
    assert [
        name for name in equerry.commands if not re.search(rf"`(equerry )?{name}\b", page)
    ] == []


def test_the_tool_that_the_architecture_page_adds_works(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / "architecture.md").read_text(), re.DOTALL)
    exec(code, module := {})
    (tmp_path / "note.md").write_text("One two three")
    (tool,), call = module["toolbox"].tools, Call(Scope(read=(str(tmp_path),)))
    assert tool.run(None, call, {"path": "note.md"}).words() == "It has 3 words."
    assert call.cited == {str(tmp_path)}


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings}

    broken = []
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for name, anchor in re.findall(r"]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []

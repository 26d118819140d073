import re
from pathlib import Path

from assistant.config import Config, ConfigFile, Lanes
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

"""The config file: sources, models and limits. It holds no secret and no grant."""

from assistant.config.file import ConfigFile
from assistant.config.settings import (
    Config,
    HealthSettings,
    Lane,
    LaneName,
    Lanes,
    Limits,
    ModelConfig,
    NoticeKind,
    Webhooks,
)

__all__ = [
    "Config",
    "ConfigFile",
    "HealthSettings",
    "Lane",
    "LaneName",
    "Lanes",
    "Limits",
    "ModelConfig",
    "NoticeKind",
    "Webhooks",
]

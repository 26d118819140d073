"""Which hosts are this machine."""

import ipaddress
from functools import lru_cache


@lru_cache(32)
def is_loopback(host: str | None) -> bool:
    """Judged by the name alone: any other name could resolve elsewhere tomorrow."""
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"

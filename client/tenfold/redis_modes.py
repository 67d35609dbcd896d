"""Which kinds of Redis the server and the workers can use."""

from typing import Any

from tenfold.errors import InvalidInput


def require_single_redis(connection: Any) -> None:
    """Raise InvalidInput for Redis Cluster or a Sentinel. RQ needs all its keys on one node."""
    try:
        info = connection.info()
    except Exception as error:
        # A cluster has only database 0, and says so before it answers anything else.
        if "cluster mode" not in str(error):
            raise
        info = {"cluster_enabled": 1}
    if info.get("cluster_enabled") or "sentinel_masters" in info:
        kind = "Redis Cluster" if info.get("cluster_enabled") else "Redis Sentinel"
        raise InvalidInput(
            f"The Redis URL leads to {kind}, which Tenfold cannot use. Give it the address of one "
            "primary that has cluster mode off, or leave Redis out: workers then poll the server."
        )

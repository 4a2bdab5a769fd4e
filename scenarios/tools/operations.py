"""A web shop's logs, builds and replicas. Every record follows from a seed."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    params: dict[str, Any] = {}

ROUTES = ["GET /cart", "POST /cart/items", "POST /checkout", "GET /orders", "POST /payments", "GET /shipping/rates"]
ERRORS = ["upstream_timeout"] * 5 + ["card_vault_unreachable"] * 3 + ["pool_exhausted"] * 2 + ["bad_signature"]
CHECKS = ["disk", "memory", "connections", "replication_slot", "checkpoint", "autovacuum", "certificate", "backup"]


def noise(seed: int) -> int:
    """A number that looks random and depends only on the seed."""
    return pow(48271, seed + 977, 2147483647) // 16


def read_log(service: str) -> str:
    lines = []
    for index in range(params["lines"]):
        luck, second = noise(index), index * 3
        failed = luck % 23 == 0
        outcome = f"status=502 error={ERRORS[luck // 23 % 11]}" if failed else "status=200"
        lines.append(
            f"2026-11-18T{9 + second // 3600 % 15:02d}:{second // 60 % 60:02d}:{second % 60:02d}Z "
            f"{'ERROR' if failed else 'INFO'} {service}-{luck % 4} {ROUTES[luck // 7 % 6]} {outcome} "
            f"ms={luck % 380 + (3000 if failed else 9)} trace={luck:07x}"
        )
    return "\n".join(lines)


def get_artifact(artifact_id: str) -> dict[str, Any]:
    """Each artifact names the one that it was built from, until the chain reaches a base image."""
    depth = int(artifact_id.split("-")[1])
    is_base = depth >= params["depth"]
    return {
        "id": artifact_id,
        "kind": "base_image" if is_base else "layer",
        "name": "debian-slim-12.7" if is_base else f"shop/build-stage-{depth}",
        "built_from": None if is_base else f"art-{depth + 1}-{noise(depth):07x}",
        "built_at": f"2026-11-{max(1, 18 - depth):02d}T04:{noise(depth) % 60:02d}:00Z",
        "size_mb": 40 + noise(depth) % 300,
        "signed": noise(depth) % 5 > 0,
    }


def check_replica(replica: str) -> str:
    number = int(replica.split("-")[1])
    checks = [
        {"name": name, "ok": True, "value": noise(number * 8 + index) % 90, "checked_at": "2026-11-18T09:41:07Z"}
        for index, name in enumerate(CHECKS)
    ]
    lag = 2 if number >= params["first_ready"] else 40 + noise(number) % 500
    return json.dumps({"replica": replica, "lag_seconds": lag, "checks": checks})

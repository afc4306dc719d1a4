"""Reading TF_CONFIG, which lists a cluster's workers and says which of them this process is."""

import json
import os
import re
from dataclasses import dataclass

from vqa_tf.errors import UserError

_KINDS = ("chief", "worker")
_EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclass(frozen=True)
class Place:
    addresses: list[str]
    """Of every worker, the chief's first."""
    index: int


def place_in_cluster() -> Place | None:
    """None for a process that works alone."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}")
    except json.JSONDecodeError:
        raise _refusal("is not valid JSON") from None
    if config == {}:
        return None
    match config:
        case {"cluster": dict(cluster), "task": {"type": str(kind), "index": index}}:
            addresses = _addresses(cluster)
        case _:
            raise _refusal('needs a "cluster", and a "task" with a "type" and an "index"')
    if str(index) not in map(str, range(len(cluster.get(kind, [])))):
        raise _refusal(f"calls this process {kind} {index!r}, which its cluster does not list")
    return Place(addresses, addresses.index(cluster[kind][int(index)])) if len(addresses) > 1 else None


def _addresses(cluster: dict[str, list[str]]) -> list[str]:
    for kind, listed in cluster.items():
        if kind not in _KINDS:
            raise _refusal(f'has tasks of type "{kind}", but only "chief" and "worker" are used')
        if not isinstance(listed, list) or not listed:
            raise _refusal(f'has no list of addresses under "{kind}"')
    if len(cluster.get("chief", [])) > 1:
        raise _refusal("has more than one chief")
    addresses = [address for kind in _KINDS for address in cluster.get(kind, [])]
    for address in addresses:
        match = re.fullmatch(r"[^\s/]+:([0-9]{1,5})", str(address))
        if not match or not 0 < int(match[1]) < 1 << 16:
            raise _refusal(f"has the address {address!r}, which is not HOST:PORT")
        if addresses.count(address) > 1:
            raise _refusal(f"lists {address} twice")
    return addresses


def _refusal(fault: str) -> UserError:
    return UserError(f"TF_CONFIG {fault}; unset it to train alone, or write it like {_EXAMPLE}.")

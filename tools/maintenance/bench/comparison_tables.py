"""What compare.py measures for a workload, and the tables that it prints from that."""

from typing import NamedTuple

from markdown_table import figure, mean_ratio, print_table, ratio
from racing import Figures
from systems import PEERS


class Row(NamedTuple):
    croton: Figures
    peers: dict[str, Figures]
    #: Why each of the other peers has no figures.
    failures: dict[str, str]
    seconds_on_one_thread: float
    least_seconds: float
    limit: str

    def call_ratio(self, peer: str) -> float | None:
        return self.peers[peer].call / self.croton.call if peer in self.peers else None

    def best_ratio(self, field: str) -> float | None:
        """The best peer's figure over Croton's. Only compilers have a start to compare."""
        rivals = [name for name in self.peers if field == "call" or PEERS[name].compiles]
        ours: float = getattr(self.croton, field)
        return min((getattr(self.peers[name], field) / ours for name in rivals), default=None)


def print_calls(rows: dict[str, Row]) -> None:
    peers = [peer for peer in PEERS if any(peer in row.peers for row in rows.values())]
    lines = [
        [
            name,
            figure(row.croton.call * 1e6),
            *(ratio(row.call_ratio(peer)) for peer in peers),
            ratio(row.best_ratio("call")),
        ]
        for name, row in rows.items()
    ]
    means = [mean_ratio(row.call_ratio(peer) for row in rows.values()) for peer in peers]
    best = mean_ratio(row.best_ratio("call") for row in rows.values())
    print_table(
        ["Workload", "Call µs", *(PEERS[peer].title for peer in peers), "Best peer"],
        [*lines, ["Geometric mean", "", *means, best]],
    )


def print_starts_and_resources(rows: dict[str, Row]) -> None:
    lines = [
        [
            name,
            figure(row.croton.cold * 1e3, 2),
            ratio(row.best_ratio("cold")),
            figure(row.croton.warm * 1e3, 2),
            ratio(row.best_ratio("warm")),
            f"{row.croton.memory / 1e6:.0f}",
            f"{min(peer.memory for peer in row.peers.values()) / 1e6:.0f}" if row.peers else "",
            f"{row.seconds_on_one_thread / row.croton.call:.1f}",
            f"{row.least_seconds / row.croton.call:.0%} of {row.limit}",
        ]
        for name, row in rows.items()
    ]
    cold, warm = (mean_ratio(row.best_ratio(x) for row in rows.values()) for x in ("cold", "warm"))
    print_table(
        ["Workload", "Cold ms", "Ratio", "Warm ms", "Ratio", "MB", "Peer MB", "Threads", "Share"],
        [*lines, ["Geometric mean", "", cold, "", warm, "", "", "", ""]],
    )


def print_failures(rows: dict[str, Row]) -> None:
    print()
    for name, row in rows.items():
        for peer, reason in row.failures.items():
            print(f"{PEERS[peer].title} has no figures for {name}: {reason[:100]}")

"""CRF loss with gradient, Viterbi and 9-best against pytorch-crf, on one thread.

The peer has no k-best, so top9 meets its 1-best.
"""

import argparse
import json
from collections.abc import Callable

import torch
from torchcrf import CRF

from seqvat import LinearChain

from benchmarks.shared.timing import in_turn

BATCH = 64
REPEATS = 5  # calls a turn
SHAPES = [(15, 9), (30, 23), (10, 111)]  # words, tags


def repeated(work: Callable[[], object]) -> Callable[[], object]:
    return lambda: [work() for _ in range(REPEATS)]


def compare(length: int, num_tags: int) -> list[dict[str, object]]:
    peer = CRF(num_tags, batch_first=True)
    scores = torch.randn(BATCH, length, num_tags, requires_grad=True)
    tags, mask = torch.randint(num_tags, (BATCH, length)), torch.ones(BATCH, length, dtype=torch.bool)
    weights = [scores, *peer.parameters()]

    def chain() -> LinearChain:
        return LinearChain(scores, peer.transitions, mask, start=peer.start_transitions, end=peer.end_transitions)

    assert chain().best().tolist() == peer.decode(scores, mask)
    torch.testing.assert_close(chain().log_prob(tags).sum().float(), peer(scores, tags, mask))
    duels = {
        "nll": (
            lambda: torch.autograd.grad(chain().log_prob(tags).sum(), weights),
            lambda: torch.autograd.grad(peer(scores, tags, mask), weights),
        ),
        "viterbi": (lambda: chain().best().tolist(), lambda: peer.decode(scores, mask)),
        "top9": (lambda: chain().topk(9), lambda: peer.decode(scores, mask)),
    }
    rows = []
    for operation, (ours, theirs) in duels.items():
        with torch.set_grad_enabled(operation == "nll"):
            seconds = in_turn({"seqvat": repeated(ours), "peer": repeated(theirs)}, rounds=9)
        times = {f"{name}_ms": 1000 * value / REPEATS for name, value in seconds.items()}
        rows.append(
            {
                "operation": operation,
                "shape": f"{length}x{num_tags}",
                "speedup": seconds["peer"] / seconds["seqvat"],
                **times,
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = [row for shape in SHAPES for row in compare(*shape)]
    line = "{operation:8} {shape:7} {seqvat_ms:6.2f} ms against {peer_ms:6.2f} ms: {speedup:5.1f}x"
    print(json.dumps(rows, indent=2) if arguments.json else "\n".join(line.format(**row) for row in rows))


if __name__ == "__main__":
    main()

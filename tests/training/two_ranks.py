"""What test_distributed starts under torchrun. Several jobs share it, because starting takes longest."""

import json
import os
import signal
import sys
from pathlib import Path

import torch

import seqvat
from seqvat.cli import main


@seqvat.Callback.register("kill_other_rank")
class KillOtherRank(seqvat.Callback):
    def on_step(self, state):
        if state.step == 5:
            os.kill(PIDS[1], signal.SIGKILL)


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    PIDS = [None, None]
    torch.distributed.all_gather_object(PIDS, os.getpid())
    for arguments in json.loads(Path(sys.argv[1]).read_text()):
        main(arguments, standalone_mode=False)
    torch.distributed.destroy_process_group()

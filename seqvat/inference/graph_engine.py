"""An archive opened without torch, whose graph runs in ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import safetensors.numpy

from seqvat.common.errors import SeqvatError, first_line, needs_extra
from seqvat.data.features import columns_read_by
from seqvat.data.sentence import Sentence
from seqvat.inference.archive_file import ArchiveFile, blaming, weights_under
from seqvat.inference.description import Description
from seqvat.inference.graph import features_of, wired_tagger
from seqvat.inference.head_outputs import HeadOutput
from seqvat.inference.onnx_network import OnnxNetwork, import_onnxruntime


class GraphEngine:
    """Tags with an archive's graph and weights, on `threads` threads or with 0 on every core.

    `device` is where torch is to put the model, if that is asked for.
    """

    def __init__(self, file: ArchiveFile, device: str = "cpu", threads: int = 0) -> None:
        with needs_extra("onnx"):
            import_onnxruntime()
            from seqvat.inference.graph_weights import WeightedGraph

        self.file = file
        self.device = device
        self.threads = threads
        graph = file.graph
        assert graph
        with blaming(file.path), _naming_faults():
            with file.naming_plugins():
                features = features_of(graph.wiring)
                heads = [HeadOutput.from_json(head) for head in graph.wiring["heads"]]
                self.description = file.describe(heads=heads, columns=columns_read_by(features))
            weights = safetensors.numpy.load(file.weights)
            model, initializers = WeightedGraph(graph.onnx, weights, int8=graph.int8).for_session()
            network = OnnxNetwork(model, features, threads, initializers)
            of_heads = {head.name: weights_under(f"{head.name}_head.", weights) for head in heads}
            self.read = wired_tagger(network, graph.wiring, self.description, graph.tables, of_heads).read
            # Weights of the wrong shape are found now, and not in a job.
            self.read([Sentence(["a", "trial"], columns=self.description.known_columns(2))])

    def with_description(self, description: Description) -> "GraphEngine":
        """Return a copy with the same weights and this description."""
        return GraphEngine(self.file.with_description(description), self.device, self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the file, to run on one thread: a cluster has a worker for each core."""
        return GraphEngine, (self.file, "cpu", 1)


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except SeqvatError:
        raise
    except Exception as error:  # protobuf and ONNX Runtime each have their own
        raise SeqvatError(f"damaged: its graph does not run ({first_line(error)})") from error

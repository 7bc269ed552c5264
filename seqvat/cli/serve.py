import gc
import ipaddress
import logging
import os
import sys
from typing import TYPE_CHECKING

import click

from seqvat.cli import options
from seqvat.common.errors import needs_extra

if TYPE_CHECKING:
    from seqvat.inference.predictor import BasePredictor

logger = logging.getLogger(__name__)


@click.command("serve")
@click.argument("model")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@click.option("--token", envvar="SEQVAT_TOKEN", show_envvar=True, help="A bearer token that requests must carry.")
@click.option("--max-body-bytes", type=click.IntRange(1), default=1_000_000, show_default=True)
@click.option("--max-queue", type=click.IntRange(1), default=256, show_default=True, help="Requests that may wait.")
@click.option("--threads", type=click.IntRange(1), default=1, show_default=True, help="CPU threads for the model.")
@options.model_overrides
@options.device
@options.include_package
def command(
    model: str,
    host: str,
    port: int,
    token: str | None,
    max_body_bytes: int,
    max_queue: int,
    threads: int,
    overrides: str,
    device: str,
    include_package: tuple[str, ...],
) -> None:
    """Serve MODEL, or an exported ONNX folder, over HTTP, with a page to try it at /."""
    from seqvat.common.digests import version_of

    with needs_extra("serve"):
        from seqvat.serving.running import bind, run_server
        from seqvat.serving.server import create_app

    with bind(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not token and not ipaddress.ip_address(address).is_loopback:
            logger.warning("Anyone who can reach %s can use this model. Set SEQVAT_TOKEN to require a token.", host)
        predictor = _load(model, overrides, device, threads, include_package)
        app = create_app(
            predictor, token=token, max_body_bytes=max_body_bytes, max_queue=max_queue, model_version=version_of(model)
        )
        gc.freeze()  # the collector need not walk through the model and its libraries again and again
        listener.listen()
        logger.info("Serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        run_server(app, listener)


def _load(model: str, overrides: str, device: str, threads: int, include_package: tuple[str, ...]) -> "BasePredictor":
    """Load the model, limit its threads, and warm it up."""
    from threadpoolctl import threadpool_limits

    from seqvat.api.predictor import load

    # oneDNN, under torch, keeps a kernel for each shape of batch, and a server sees ever new ones.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    predictor = load(model, device=device, overrides=overrides, include_package=include_package, threads=threads)
    threadpool_limits(threads)
    if "torch" in sys.modules:  # a model that needs no torch should not wait for it
        sys.modules["torch"].set_num_threads(threads)
    # The first request should not pay for imports and compilation.
    words = predictor.tokenizer.split("warming up, once.")
    predictor.predict({"words": words, **predictor.description.known_columns(len(words))}, top_k=2)
    return predictor

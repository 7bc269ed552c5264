"""What the tests of several regularizers share."""

import torch

from seqvat import Sentence

SHORT = [Sentence(["two", "free-range", "eggs"], ["B-quantity", "B-food", "I-food"]), Sentence(["eggs"], ["B-food"])]


def assert_same_loss_and_gradients(loss, expected, tagger):
    """A loss with the right value and the wrong gradient, or none, teaches nothing."""
    torch.testing.assert_close(loss, expected, atol=1e-9, rtol=1e-6)
    weights = [weight for weight in tagger.parameters() if weight.requires_grad]
    found, wanted = (
        torch.autograd.grad(each.sum(), weights, retain_graph=True, materialize_grads=True) for each in (loss, expected)
    )
    largest = max(gradient.abs().max().item() for gradient in wanted)
    assert largest > 0
    torch.testing.assert_close(found, wanted, atol=1e-4 * largest, rtol=0)

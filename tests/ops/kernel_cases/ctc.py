from ndrt import nd

from .inputs import FLOATS, variants, with_gradients


def cases():
    def compute(make, dtype, classes, frames):
        logits = make.draw((frames, 2, classes), dtype)
        labels, lengths = make.indices((2, 3), 1, classes), make.of([3, 2], "int32")
        results = with_gradients(make, lambda x: nd.ctc_loss(x, labels, label_lengths=lengths), logits)
        return [*results, *nd.ctc_loss_and_grad(logits, labels.reshape(-1)[:5], label_lengths=lengths)]

    def decode(make, dtype):
        logits = make.draw((40, 2, 29), dtype)
        return [*nd.ctc_align(logits, make.indices((2, 9), 1, 29)), *nd.ctc_greedy_decode(logits)]

    yield from variants(compute, FLOATS, [29, 101, 104, 17_001], [8])
    yield from variants(compute, FLOATS, [29, 101, 104], [200])
    yield from variants(decode, FLOATS)

from ndrt import nd

from .inputs import FLOATS, variants, with_gradients


def cases():
    def compute(make, dtype, classes, frames):
        logits = make.draw((frames, 2, classes), dtype)
        labels, lengths = make.indices((2, 3), 1, classes), make.of([3, 2], "int32")
        results = with_gradients(make, lambda x: nd.ctc_loss(x, labels, label_lengths=lengths), logits)
        return [*results, *nd.ctc_loss_and_grad(logits, labels.reshape(-1)[:5], label_lengths=lengths)]

    def long_label(make, dtype, samples):
        logits, labels = make.draw((201, samples, 40), dtype), make.indices((samples, 130), 1, 40)
        return [nd.ctc_loss(logits, labels), *nd.ctc_loss_and_grad(logits, labels)]

    def several_tiles(make, classes):
        return nd.ctc_loss_and_grad(make.draw((50, 2, classes), "float32"), make.indices((2, 35), 1, classes))

    def decode(make, dtype):
        logits = make.draw((40, 2, 29), dtype)
        return [*nd.ctc_align(logits, make.indices((2, 9), 1, 29)), *nd.ctc_greedy_decode(logits)]

    yield from variants(compute, FLOATS, [29, 133, 136, 17_001], [8])
    yield from variants(compute, FLOATS, [29, 136], [201])
    yield from variants(long_label, ["float32", "float64"], [2])
    yield from variants(long_label, ["float32"], [40])
    yield from variants(several_tiles, [29, 133])
    yield from variants(decode, FLOATS)

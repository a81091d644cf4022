import numpy as np

from ndrt import _core, nd

from .inputs import variants


def cases():
    def compute(make, frames, classes):
        """Frames are padded anywhere, and labels hold the blank."""
        logits, labels = make.draw((frames, 2, classes), "float32"), make.of([[1, 0, 2, 2], [1, 0, 0, 9]], "int32")
        paddings = make.indices((2, frames), 0, 2), make.of(np.arange(4) >= np.array([[4], [3]]), "float32")
        results = [nd.empty(shape, make.ctx) for shape in ((2,), logits.shape)]
        _core.ctc_padded_into([logits, labels, *paddings], results)
        return results

    yield from variants(compute, [45], [3, 133])
    yield from variants(compute, [1100], [3])
    yield from variants(compute, [203], [133])

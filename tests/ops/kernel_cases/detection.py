import numpy as np

import ndrt as mx
from ndrt import nd

from .inputs import FLOATS, variants, with_gradients

REALS = ["float32", "float64"]


def boxes(make, *shape):
    corners = make.random.uniform(0, 0.7, (*shape, 2))
    return np.concatenate([corners, corners + make.random.uniform(0.05, 0.3, (*shape, 2))], -1)


def cases():
    def suppress(make, dtype, count):
        ids, scores = make.random.integers(0, 3, (2, count, 1)), make.random.normal(1, 1, (2, count, 1))
        rows = make.of(np.concatenate([ids, scores, boxes(make, 2, count)], -1), dtype)
        return [nd.box_nms(rows, id_index=0), nd.box_nms(rows, topk=count // 2, out_format="center")]

    def multibox(make, dtype):
        anchors = nd.multibox_prior(make.draw((1, 1, 5, 4), dtype), sizes=(0.3, 0.5), ratios=(1, 2))
        logits, offsets = make.draw((2, 4, 60), dtype), make.draw((2, 240), dtype)
        labels = make.of(np.concatenate([[[[0], [2], [1]], [[1], [-1], [-1]]], boxes(make, 2, 3)], -1), dtype)
        return [
            anchors,
            nd.multibox_detection(logits, offsets, anchors, nms_topk=20),
            *nd.multibox_target(anchors, labels, logits, negative_mining_ratio=3),
        ]

    def regions(make, dtype):
        rois = make.of(np.concatenate([[[0], [1], [-1], [1]], 20 * boxes(make, 4) - 2], -1), "float32")
        images = [make.draw((2, 18, 9, 8), dtype), make.draw((2, 9, 8, 18), dtype).transpose((0, 3, 1, 2))]
        return [op(x, rois, (2, 3), 0.5) for op in (nd.roi_align, nd.roi_pooling) for x in images]

    def elements(make, dtype):
        indices = make.indices((2, 50), -5, 5)
        return with_gradients(make, lambda x: nd.gather_nd(x, indices), make.draw((5, 7), dtype, "transposed"))

    def gamma(make, dtype):
        mx.random.seed(0)
        return [nd.random_gamma(make.of([0.5, 1, 7], dtype), make.of([1, 2, 3], dtype), 50)]

    yield from variants(suppress, REALS, [40, 1100])
    yield from variants(multibox, REALS)
    yield from variants(regions, FLOATS)
    yield from variants(gamma, FLOATS)
    yield from variants(elements, FLOATS)

"""The detection ops against NumPy, with gather_nd, slice_like and random_gamma."""

import math

import detection_references as references
import numpy as np
import pytest

import ndrt as mx
from ndrt import autograd, nd

CASES = list(references.cases())


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def assert_agrees(ctx, name, inputs, options, dtype="float32"):
    found = getattr(nd, name)(*(nd.array(x, ctx, dtype) for x in inputs), **options)
    expected = getattr(references, name)(*inputs, **options)
    for ours, theirs in zip(listed(found), listed(expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, np.dtype(dtype))
        np.testing.assert_allclose(ours.asnumpy(), theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", CASES, ids=[f"{name}-{i}" for i, (name, _, _) in enumerate(CASES)])
def test_agrees_with_numpy(ctx, case, dtype):
    assert_agrees(ctx, *case, dtype)


@pytest.mark.parametrize("topk", [31, 32, 33, 1023, 1024, 1025, 2100, -1])
def test_suppression_across_the_bands_of_the_gpu(ctx, topk):
    rows = references.draw_rows(np.random.default_rng(topk + 1), 2, 3600, size=0.04)
    rows[1, 1500:, 1] = 0
    assert_agrees(ctx, "box_nms", [rows], {"topk": topk, "overlap_thresh": 0.2, "id_index": -(topk % 2)})


def test_a_chain_in_which_each_box_overlaps_the_next(ctx):
    i = np.arange(1100.0)
    rows = np.column_stack([0 * i, 2000 - i, i, 0 * i, i + 2, 1 + 0 * i])
    kept = nd.box_nms(nd.array(rows, ctx), overlap_thresh=0.3).asnumpy()
    assert (kept[:550] == rows[::2]).all()
    assert (kept[550:] == -1).all()


def test_an_overlap_at_the_threshold_suppresses_only_in_multibox_detection(ctx):
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.5]])
    rows = nd.array(np.column_stack([[0, 0], [0.9, 0.8], boxes]), ctx)
    assert (nd.box_nms(rows) == rows).all()
    scores = nd.array([[[0, 0], [0.9, 0.8]]], ctx)
    found = nd.multibox_detection(scores, nd.zeros((1, 8), ctx), nd.array(boxes[None], ctx))
    assert found[0, :, 0].asnumpy().tolist() == [0, -1]


def test_boxes_that_are_not_numbers(ctx):
    rows = np.float32(
        [[0, math.nan, 0, 0, 1, 1], [0, math.inf, math.nan, 0, 1, 1], [0, 1, 0, 0, 1, 1], [0, 1, 2, 2, 2, 2]]
    )
    found = nd.box_nms(nd.array(np.vstack([rows, rows[3:]]), ctx)).asnumpy()
    np.testing.assert_array_equal(found, np.vstack([rows[1:], rows[3:], [[-1] * 6]]))


def test_the_workspace_is_linear_in_the_boxes(ctx):
    assert nd.query("box_nms", nd.placeholder((1, 10**6, 6), ctx)).workspace_bytes < 100 * 10**6


def test_a_cuda_graph_holds_each_op(gpu):
    import torch

    calls = [(getattr(nd, name), [nd.array(x, mx.gpu()) for x in inputs], options) for name, inputs, options in CASES]
    expected = [x for op, inputs, options in calls for x in listed(op(*inputs, **options))]
    found, graph = [nd.zeros_like(x) for x in expected], torch.cuda.CUDAGraph()
    mx.waitall()
    with torch.cuda.graph(graph), mx.stream(torch.cuda.current_stream()):
        results = [x for op, inputs, options in calls for x in listed(op(*inputs, **options))]
        for result, kept in zip(results, found, strict=True):
            kept[:] = result
    graph.replay()
    torch.cuda.synchronize()
    assert all((ours == theirs).all() for ours, theirs in zip(found, expected, strict=True))


def test_the_fewest_negatives(ctx):
    name, inputs, _ = next(case for case in CASES if case[0] == "MultiBoxTarget")
    assert_agrees(ctx, name, inputs, {"negative_mining_ratio": 0.5, "minimum_negative_samples": 25})


@pytest.mark.parametrize("name", ["ROIAlign", "ROIPooling"])
@pytest.mark.parametrize("channels", [7, 8, 131])
def test_regions_in_either_layout(ctx, name, channels):
    features = np.random.default_rng(0).normal(size=(2, 6, 5, channels)).astype("float32").transpose(0, 3, 1, 2)
    rois = np.float32([[1, 0.2, 0.7, 4.1, 5.3], [-1, 0, 0, 3, 3], [0, 1, 1, 3, 9]])
    assert_agrees(ctx, name, [features, rois], {"pooled_size": (2, 3), "spatial_scale": 1})
    last = nd.array(features.transpose(0, 2, 3, 1), ctx).transpose((0, 3, 1, 2))
    out = nd.empty((3, 2, 3, channels), ctx).transpose((0, 3, 1, 2))
    getattr(nd, name)(last, nd.array(rois, ctx), (2, 3), 1, out=out)
    np.testing.assert_allclose(out.asnumpy(), getattr(references, name)(features, rois, (2, 3), 1), atol=1e-5)


@pytest.mark.parametrize("far", [1e9, 1e30, math.inf, math.nan])
def test_a_huge_region_takes_no_longer(ctx, far):
    rois = nd.array([[0, -far, -far, far, far], [0, 0, 0, far, far]], ctx)
    assert nd.roi_align(nd.ones((1, 1, 4, 4), ctx), rois, (2, 2), 1).max().item() < 1e-6
    assert nd.roi_pooling(nd.ones((1, 1, 4, 4), ctx), rois, (2, 2), 1).max().item() <= 1


def test_a_region_of_an_image_past_the_batch_is_an_error(ctx):
    with pytest.raises(IndexError, match="region 0 is of image 2, but the batch has 2"):
        nd.roi_align(nd.ones((2, 1, 4, 4), ctx), nd.array([[2, 0, 0, 1, 1]], ctx), (1, 1), 1).asnumpy()


@pytest.mark.parametrize(
    ("name", "shapes", "options", "message"),
    [
        ("box_nms", [(6,)], {}, "boxes, columns"),
        ("box_nms", [(2, 5)], {}, "four coordinates must fit"),
        ("box_nms", [(2, 6)], {"score_index": 3}, "score_index is 3"),
        ("box_nms", [(2, 6)], {"id_index": 6}, "id_index is 6"),
        ("box_nms", [(2, 6)], {"id_index": 1}, "both 1"),
        ("multibox_prior", [(1, 2, 3)], {}, "height, width"),
        ("multibox_prior", [(1, 1, 2, 2)], {"sizes": ()}, "at least one size"),
        ("multibox_prior", [(1, 1, 2, 2)], {"steps": (0.1, -1)}, "two steps"),
        ("multibox_prior", [(1, 1, 2, 2)], {"offsets": (2, 0)}, "two offsets"),
        ("multibox_detection", [(1, 2, 3), (1, 8), (1, 3, 4)], {}, r"loc_pred of shape \(1, 12\)"),
        ("multibox_detection", [(1, 2, 3), (1, 12), (2, 3, 4)], {}, r"anchor of shape \(1, 3, 4\)"),
        ("multibox_detection", [(1, 2, 3), (1, 12), (1, 3, 4)], {"background_id": 1}, "background_id must be 0"),
        ("multibox_target", [(1, 3, 4), (1, 2, 4), (1, 2, 3)], {}, "5 or more"),
        ("multibox_target", [(1, 3, 4), (1, 2, 5), (1, 2, 3)], {"variances": (1, 1)}, "four variances"),
        ("roi_pooling", [(1, 1, 2, 2), (1, 4)], {"pooled_size": (1, 1), "spatial_scale": 1}, "regions, 5"),
        ("roi_align", [(1, 1, 2, 2), (1, 5)], {"pooled_size": (0, 1), "spatial_scale": 1}, "two positive"),
        (
            "roi_align",
            [(1, 3, 2, 2), (1, 5)],
            {"pooled_size": (2, 1), "spatial_scale": 1, "position_sensitive": 1},
            "3 channels",
        ),
        ("gather_nd", [(2, 2), (3, 1)], {}, "from 1 to 2"),
        ("slice_like", [(2, 2), (2,)], {}, "one rank"),
        ("slice_like", [(2, 2), (2, 3)], {"axes": -1}, "cannot cut axis 1"),
        ("random_gamma", [(2,), (3,)], {}, "one shape"),
    ],
)
def test_bad_arguments(name, shapes, options, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        getattr(nd, name)(*map(nd.zeros, shapes), **options)


@pytest.mark.parametrize(
    ("name", "shapes", "arguments"),
    [
        ("box_nms", [(2, 6)], ()),
        ("multibox_detection", [(1, 2, 3), (1, 12), (1, 3, 4)], ()),
        ("roi_align", [(2, 1, 2, 2), (1, 5)], ((1, 1), 1)),
        ("roi_pooling", [(2, 1, 2, 2), (1, 5)], ((1, 1), 1)),
        ("random_gamma", [(2,), (2,)], ()),
    ],
)
def test_an_op_without_a_gradient_says_so(name, shapes, arguments):
    inputs = list(map(nd.ones, shapes))
    inputs[0].attach_grad()
    with autograd.record():
        result = getattr(nd, name)(*inputs, *arguments)
    with pytest.raises(mx.Error, match=f"'{name}' has no gradient"):
        result.backward()


@pytest.mark.parametrize("shape", [(1,), (3,), (1, 4), (2, 3, 2), (3, 5)])
def test_gather_nd(ctx, shape):
    values = np.arange(24.0).reshape(2, 3, 4)
    indices = np.random.default_rng(0).integers(-2, 2, shape)
    for where in {ctx, mx.cpu()}:
        assert (nd.gather_nd(nd.array(values, ctx), nd.array(indices, where)).asnumpy() == values[tuple(indices)]).all()


def test_gather_nd_checks_each_axis(ctx):
    with pytest.raises(IndexError, match="index 3"):
        nd.gather_nd(nd.zeros((2, 3), ctx), nd.array([[0], [3]], ctx)).asnumpy()


@pytest.mark.parametrize("alpha", [0.05, 0.5, 1, 3.7, 1e4])
def test_gamma_has_the_right_distribution(ctx, alpha):
    mx.random.seed(1)
    count = 40_000
    ours = np.sort(mx.random.gamma(alpha, 2, count, ctx=ctx).asnumpy())
    theirs = np.sort(np.random.default_rng(0).gamma(alpha, 2, count)).astype("float32")
    distance = np.abs(np.searchsorted(ours, theirs, "right") - np.searchsorted(theirs, theirs, "right")).max()
    # Kolmogorov and Smirnov's bound, at one in a thousand.
    assert distance < 1.95 * math.sqrt(2 * count)


def test_gamma_at_the_ends_of_its_domain(ctx):
    alpha, beta = nd.array([0, 1, -1, 1, math.nan], ctx), nd.array([1, 0, 1, -1, 1], ctx)
    np.testing.assert_array_equal(mx.random.gamma(alpha, beta).asnumpy(), [0, 0, math.nan, math.nan, math.nan])
    assert mx.random.gamma(alpha, 2, (3, 4), "float16").shape == (5, 3, 4)
    assert mx.random.gamma(ctx=ctx).dtype == np.float32
    with pytest.raises(ValueError, match="positive alpha"):
        mx.random.gamma(-1)

"""The rarer ops of `nd`, and those of `nd.contrib` and `nd.linalg`."""

import numpy as np
from graphs import lines
from programs import backward, draw

CURVES = "tan arcsin arccos arctan sinh cosh arcsinh arctanh cbrt rcbrt reciprocal degrees radians hard_sigmoid erfinv"

# x and y are (2, 3), from -1 to 1, p is positive, n has NaN, and i is [2, 0].
PROGRAMS = [
    *(f"nd.{name}(x)" for name in CURVES.split()),
    *(f"nd.{name}(p + 1)" for name in ["log2", "log10", "arccosh", "gamma", "gammaln"]),
    *(f"nd.{name}(n{axes})" for name in ["nansum", "nanprod"] for axes in ["", ", axis=1, keepdims=True"]),
    *(f"nd.diag({given})" for given in ["x", "x, k=1", "x, k=-1", "x[0], k=-1", "nd.stack(x, y), 1, -1, 0"]),
    *(f"nd.contrib.{name}(x * 3)" for name in ["round_ste", "sign_ste", "div_sqrt_dim"]),
    *(f"nd.contrib.{name}(n.detach() / (p.detach() > 0.7))" for name in ["isnan", "isinf", "isfinite"]),
    *lines("""
    nd.gamma(x * 5); nd.gammaln(x * 30); nd.smooth_l1(x * 2, scalar=1.5); nd.softmin(x, axis=0); x.softmin(); x.fix()
    nd.SoftmaxActivation(x); nd.softmax_cross_entropy(x, i); nd.batch_take(x.detach(), i.astype('int32'))
    nd.broadcast_hypot(x, y[:1])
    x.shape_array(); x.size_array(); x.argmax_channel(); nd.moments(x, axes=(1,), keepdims=True); nd.all_finite(n)
    nd.broadcast_axis(x[:1], axis=0, size=3); x.reshape((1, 6, 1)).broadcast_axes(axis=(0, 2), size=(2, 2))
    nd.broadcast_like(x[:1], y, lhs_axes=(0,), rhs_axes=(1,)); nd.moveaxis(nd.stack(x, y), (0, 1), (-1, 0))
    nd.scatter_nd(x, i.reshape((1, 2)), (4, 3)); nd.scatter_nd(x[0], nd.array([[1, 0, 1], [0, 1, 1]]), (2, 2))
    nd.concat(x, y).reshape((1, 4, 1, 3)).depth_to_space(2); nd.concat(x, y).reshape((1, 1, 2, 6)).space_to_depth(2)
    nd.split_v2(x, 3, axis=1); x.split_v2((1,), axis=1); nd.split_v2(x, 2, squeeze_axis=True)
    nd.khatri_rao(x.detach(), y.detach())
    nd.ravel_multi_index(nd.array([[1, 0], [2, 1]]), shape=(2, 3)); nd.unravel_index(i + 3, shape=(2, 3))
    nd.choose_element_0index(x, i); nd.fill_element_0index(x.detach(), i * 2, i); nd.onehot_encode(i, nd.zeros((2, 4)))
    nd.histogram(x.detach(), 3, (-0.1, 0.3)); nd.histogram(nd.arange(5), nd.array([1, 2, 4]))
    nd.concat(x.sum(), y[0], dim=0); nd.argsort(x, dtype='int32'); nd.topk(x, k=2, dtype='float64')
    nd.linalg.gemm2(x, y, transpose_b=True, alpha=2); nd.linalg_gemm(x, y.T, p[:, :2], beta=3); nd.linalg.syrk(x, True)
    nd.linalg.trmm(nd.array([[1, 0], [2, 3]]), x, transpose=True); nd.linalg.sumlogdiag(p[:, :2])
    nd.linalg.makediag(x, offset=-1); nd.linalg.makediag(x[0]); nd.linalg.extractdiag(x[:, :2], offset=1)
    nd.contrib.quadratic(x, a=1, b=2, c=3); nd.contrib.arange_like(x, start=1, step=2, axis=1)
    nd.contrib.allclose(n, n)
    nd.contrib.gradientmultiplier(x, scalar=-2); nd.contrib.index_copy(nd.concat(x, y, dim=0), i, p)
    nd.contrib.box_iou(nd.array([[0, 0, 2, 2], [1, 1, 3, 4]]), nd.array([[1, 0, 3, 2]])); nd.contrib.boolean_mask(x, i)
    nd.contrib.MultiBoxPrior(nd.zeros((1, 1, 1, 2)), sizes=[0.5], ratios=[1, 2])
    nd.contrib.AdaptiveAvgPooling2D(x.reshape((1, 1, 2, 3)), 2)
    nd.contrib.ctc_loss(nd.stack(x, y), nd.array([[1], [2]])); nd.contrib.cond(x.sum() > 0, lambda: x * 2, lambda: y)
    nd.contrib.foreach(lambda row, sums: (row * sums[0], [sums[0] + row]), x, [y[0]])
    nd.contrib.foreach(lambda rows, total: ([rows[0] + total, rows[1]], total * 2), [x[0], y[0]], p[0, :1])
    nd.contrib.while_loop(lambda k, s: k < 2, lambda k, s: (s * 2, (k + 1, s * y)), (nd.zeros(1), x), max_iterations=2)
    nd.BilinearSampler(x.reshape((1, 1, 2, 3)), y.reshape((1, 2, 1, 3)))
    nd.GridGenerator(x.reshape((1, 6)), 'affine', (2, 2))
    nd._internal._plus(x, y); nd._internal._crop_assign(x.detach(), y[:1, :2].detach(), begin=(1, 0), end=(2, 2))
    nd.sample_multinomial(p * nd.array([[0, 0, 1], [0, 1, 0]]) / p.detach(), shape=2, get_prob=True)[::-1]
    nd.random.multinomial(nd.array([0, 1, 0])); nd.random.normal(i, i * 0, shape=2); nd.sample_uniform(i, i)
    nd.softmax(x, length=nd.array([2, 3], dtype='int32'), use_length=True, temperature=2)
    nd.reshape_like(nd.stack(x, y), y.T, lhs_begin=1, rhs_end=2)
    nd.random.poisson(0, shape=(2, 2)); nd.sample_poisson(i * 0, shape=3)
    """),
]


def flat(results):
    return [leaf for entry in results for leaf in flat(entry)] if isinstance(results, (list, tuple)) else [results]


def run(mx, source):
    """Its outputs, and the gradients of those inputs that the first has one for."""
    inputs = {
        "x": draw(mx, (2, 3), 0),
        "y": draw(mx, (2, 3), 1),
        "p": draw(mx, (2, 3), 2, 0.2),
        "n": mx.nd.array([[2, np.nan, 3], [np.nan, np.nan, -0.5]]),
    }
    for array in inputs.values():
        array.attach_grad()
    names = {"nd": mx.nd, "i": mx.nd.array([2, 0]), **inputs}
    outputs = flat(eval(source, names))
    try:
        with mx.autograd.record():
            first = flat(eval(source, names))[0]
        backward(mx, first)
    except mx.MXNetError:
        return outputs
    gradients = [array.grad.asnumpy() for array in inputs.values()]
    return [*outputs, *(gradient for gradient in gradients if gradient.any())]


FAMILIES = {"rarer ops": (run, PROGRAMS)}

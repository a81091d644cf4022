"""Ops that are written in MXNet's way. tests/mxnet/scripts/custom.py compares one with MXNet."""

import pytest

import ndrt as mx
from ndrt import autograd, nd


class Scale(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * in_data[1])
        self.assign(out_data[1], req[1], int(is_train))
        self.assign(aux[0], "add", 1)

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], out_grad[0] * in_data[1])
        self.assign(in_grad[1], req[1], (out_grad[0] * in_data[0]).sum())


@mx.operator.register("scale")
class ScaleProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["data", "factor"]

    def list_outputs(self):
        return ["output", "mode"]

    def list_auxiliary_states(self):
        return ["calls"]

    def infer_shape(self, in_shape):
        return [in_shape[0], (1,)], [in_shape[0], (1,)], [(1,)]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Scale()


def test_inputs_by_name_several_outputs_and_a_state(ctx):
    x, calls = nd.array([1, 2], ctx), nd.zeros(1, ctx)
    x.attach_grad()
    with autograd.record():
        scaled, mode = nd.Custom(x, calls=calls, factor=x.sum(), op_type="scale")
    scaled.backward()
    assert (scaled.tolist(), scaled.context, mode.item(), x.grad.tolist()) == ([3, 6], ctx, 1, [6, 6])
    assert nd.Custom(x, x[:1], calls, op_type="scale")[1].item() == 0
    assert calls.item() == 2


def test_mistakes_are_named():
    x, one = nd.ones(2), nd.ones(1)
    with pytest.raises(KeyError, match="no op is registered as 'scales'"):
        nd.Custom(x, op_type="scales")
    with pytest.raises(TypeError, match=r"takes the arrays \['data', 'factor', 'calls'\]"):
        nd.Custom(x, one, data=one, op_type="scale")
    with pytest.raises(ValueError, match="ScaleProp expects shapes"):
        nd.Custom(x, x, one, op_type="scale")
    x.attach_grad()
    with autograd.record():
        scaled, _ = nd.Custom(x, one, one.copy(), op_type="scale")
    one += 1
    with pytest.raises(mx.Error, match="written after"):
        scaled.backward()

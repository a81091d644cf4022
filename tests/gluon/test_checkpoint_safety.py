"""A checkpoint goes only to the parameters that it is of, and only sound values replace it."""

import math

import pytest
from training_tools import give_gradients

from ndrt import gluon, init, nd


def trainer_of(names, ctx=None, dtype="float32", start=0):
    params = [
        gluon.Parameter(name, shape=(1,), dtype=dtype, init=init.Constant(start + i))
        for i, name in enumerate(names.split())
    ]
    for parameter in params:
        parameter.initialize(ctx=ctx)
    return gluon.Trainer(params, "sgd", {"momentum": 0.5, "multi_precision": True}), params


@pytest.mark.parametrize(
    ("saved", "built"),
    [
        ("layer1_weight layer2_weight", "layer2_weight layer3_weight"),
        ("layer2_weight layer3_weight", "layer1_weight layer2_weight"),
        ("layer1_weight layer2_weight", "layer1_weight layer3_weight"),
        ("layer1_weight layer2_weight", "layer4_weight layer3_weight"),
        ("layer1_weight layer2_weight", "layer5_weight layer7_weight"),
        ("a_layer1_weight a_layer2_weight", "b_layer2_weight b_layer1_weight"),
        ("conv0_weight dense0_weight", "conv1_weight dense5_weight"),
        ("lstm0_l0_bias dense0_bias", "lstm1_l1_bias dense1_bias"),
        ("rnn_i2h_bias rnn_weight", "rnn_i3h_bias rnn_weight"),
        ("fc_weight out_weight", "fc2_weight out_weight"),
        ("net0_layer1_weight net0_layer2_weight", "net1_layer2_weight net1_layer3_weight"),
        ("m_lstm0_l0_i2h_weight m_lstm0_l0_h2h_weight", "m_lstm0_l1_i2h_weight m_lstm0_l1_h2h_weight"),
        ("lstm0_l0_weight lstm0_l0_bias", "lstm1_r0_weight lstm1_r0_bias"),
        ("m_l0_bias m_l1_bias", "m_l2_bias m_l3_bias"),
        ("m_i2h_weight m_i2h_bias", "m_h2h_weight m_h2h_bias"),
        ("a_i2h_weight a_i2h_bias", "b_h2h_weight b_h2h_bias"),
        ("net0_query_weight net0_query_bias", "net1_key_weight net1_key_bias"),
    ],
)
def test_other_layers_are_not_matched_by_position(ctx, tmp_path, saved, built):
    trainer_of(saved, ctx, start=10)[0].save_checkpoint(tmp_path / "run")
    trainer, params = trainer_of(built, ctx)
    for load in (trainer.load_checkpoint, trainer.load_states):
        with pytest.raises(ValueError, match="nothing was changed: it lacks parameter"):
            load(tmp_path / "run")
    assert [p.data().item() for p in params] == [0, 1]


@pytest.mark.parametrize(
    ("saved", "built"),
    [
        ("net0_dense0_weight net0_dense1_weight", "model_dense0_weight model_dense1_weight"),
        ("dense0_weight dense1_weight", "net3_dense9_weight net3_dense10_weight"),
        ("dense0_weight dense0_bias", "dense1_weight dense1_bias"),
        ("net0_dense0_weight net0_dense0_bias", "model_dense0_weight model_dense0_bias"),
        ("net0_lstm0_l0_i2h_bias net0_lstm0_l0_h2h_bias", "net1_lstm0_l0_i2h_bias net1_lstm0_l0_h2h_bias"),
        ("run_a_dense0_weight run_a_dense1_weight", "run_b_dense0_weight run_b_dense1_weight"),
        ("embedding_weight dense0_weight", "embedding_weight dense7_weight"),
        ("lstm0_l0_bias lstm0_l1_bias dense0_bias dense1_bias", "lstm3_l0_bias lstm3_l1_bias dense6_bias dense7_bias"),
    ],
)
def test_a_model_that_is_built_again_is(ctx, tmp_path, saved, built):
    trainer_of(saved, ctx, start=10)[0].save_checkpoint(tmp_path / "run")
    trainer, params = trainer_of(built, ctx)
    trainer.load_checkpoint(tmp_path / "run")
    assert [p.data().item() for p in params] == [10 + i for i in range(len(params))]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("name", ["run", "run.npz", "run.safetensors"])
def test_weights_that_are_not_finite_do_not_replace_a_checkpoint(ctx, tmp_path, dtype, name):
    trainer, params = trainer_of("a b", ctx, dtype)
    params[0].set_data([-60_000.0])
    trainer.save_checkpoint(tmp_path / name)
    good = (tmp_path / name).read_bytes()
    for bad in (math.nan, math.inf, -math.inf):
        params[1].set_data([bad])
        with pytest.raises(ValueError, match="'arg:b', so the file was not changed: it has non-finite"):
            trainer.save_checkpoint(tmp_path / name)
        assert (tmp_path / name).read_bytes() == good


def test_nor_do_such_states(ctx, tmp_path):
    trainer, params = trainer_of("a", ctx)
    give_gradients(params, [[math.nan]])
    trainer.step(1)
    params[0].set_data([1])
    for save in (trainer.save_checkpoint, trainer.save_states):
        with pytest.raises(ValueError, match=r"'mean:a'.*NaN"):
            save(tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


def test_a_mask_and_the_users_own_arrays_may_be_infinite(ctx, tmp_path):
    mask = gluon.Constant("mask", [0, -math.inf])
    mask.initialize(ctx=ctx)
    trainer = gluon.Trainer([mask], "sgd")
    trainer.save_checkpoint(tmp_path / "run", {"best": nd.array([math.inf])})
    assert trainer.load_checkpoint(tmp_path / "run")["best"].item() == math.inf
    assert nd.load(tmp_path / "run")["arg:mask"].tolist() == [0, -math.inf]

"""Trainers' files and pickles that ndrt 0.1 wrote. Add to them; never write one again."""

import base64
import copy
import pickle
import pickletools
import zlib

import pytest

import ndrt as mx
from ndrt import gluon, init, nd

# Each is deflated, and then in base 64.
STORED = {
    "sgd.params": """
        eNq1ks9Kw0AQxtNUaxX8FxTFt9BjEOqbhDU7hIHdTdjdGPDsG/gU3nwBNVdvfYQ+glc92dgtTceQLoILYTLf92PyDdloEKydyNX3r8fPpg7cE7Tq
        qPXe5oaEa3qT8b5Rq69PJ37czJPrX+H/uNoz34cnN775y6/o4rY8uRHhwpYfdvA76zdo4/ywg6Nzm372NH3uYxbn+iUILl43cvXwLagfJsvrfeiq
        1QwV6PgOtMFcHRM5LyxKvAd9SgwBTCtUWaKZhSNiylyCsqXcJ/otWHbZJV7ROFAYFLnaI3LFT4iiwaRMQJJpxmnGVGDxY+A8zRnNWAqLSaEhxWbx
        81+pMlSJKmVSFny+YkT8lXNAEzHFc7nr1AVj4mrbCUxncTV2jWTGNmstb5wEpuLqG8oWt8A=
    """,
    "adamw.params": """
        eNoTYmRAAcJQ+uSvyT9BNCMUMyDRbEhsZHWsaOqYgTgxJTG3HJ9hCPsf2BOnDr/jSDfvBUF11SLr3B9WtRBp3gVi/eFADf/iigxs6og1jwlNHROS
        PBMW9eyoaYhk8xmxmAvis6/l3olPDQhoPFmw91SK4n5C6hgCHtgzCEw4QEidpE2KA5PIJEdYRuCH0iVFiZl5qUVWZalFxZn5eYJowvkFJZm5mVWp
        RaJoEjmpiUV5mXnp8UWJJakCaJK5+bmpeSWlubxo4kmpJYmG2ASN0J2TWlCcmZOfx4UmXJ4igiZSlFqcnJiTGp9elJiC7sbknMwCsEQm0DXi6G4s
        zSnJjC8oSk3OBHlcAsNV6Zl58XmlufGlBSlALwqhySNk+NBdlJiXkp/LCRWFqCm2KoeVIolF6VblHFBObmJxCchbsFScm5qYZ1UO83VZYlFmYl5y
        qlU5AOQDxlI=
    """,
    "optimizers.pickle": """
        eNpNkb1OHDEQxzfH3gf3tXcg5RmIkFCSMkUugNAWpyAkilSR5b2dnK3Y3pXXDiQSEqkCkkUT8xC8CyCULh2ijgRUaVLgvbv4bgrL8/PMeOY/x+H5
        ViWY2Ee7ZroilWojyxXl9BtIa8LNFHP70774bo/cex0JrOgXmDgdBlgKKsZIYgU2HtxOC5kGzzgIpbmNg5mZagIKv3JBN4vgtQP3f69/P/+xbuqQ
        F5RlwsZvd76e3b00b0zlIF0o0ZZQjDADNJbY8cHDjHdGjOYTSN2vNn73PyHimimKcgkjWlBX+dT0EhhTgYTmSOdp2fZwyTQX3ao2y6gYEUg1A7tr
        QpE5bMLPkCurE/LMVEtNPnhRSK08GvFgL3n/6/HiH1n2LZNmPPhzWdoVaflJSdtLRTrz2K6fiERz2jsh/WFAVoaBJqumP9kPk75Bt6JoOyuogH1P
        /LaaHB/6uULT+EQFZohJOwxMPcEFlPe5ju0DLLnOUaHcJsqYaAammk3zWjPGs9SpUmPuZyydLjqBjSevjMht
    """,
    "schedules.pickle": """
        eNp1j81KxDAURtuhdnR+LIIgvoFuBtcudCHqIgwIroeQTjOmkDYhSRlnIer+4sbr+4lPYiYd6qYGsjn57ndP3pKv1zgKZ4FncFQXxs2koXYpeNFI
        bhCyO7Z0yjx25BPP3/HFpxPruEYygHQVInh//d12waF1StMWU+lfrm43Hz8XcAnDnFm+RSSGyZqZqtF022ORRJDtQM6fyjqEIhjvWKUKjpDKsubM
        YJOLGI7njXTlf34iXfglTAw7LXFAYjEikRj7OxHTUDJ9UHLT87tRxZ5powvmOJIE9rRa82C9vyprJlu73sbsRllv2WN0QhJx2k0N/qb47Bel64hJ
    """,
    "initializers.pickle": """
        eNpdk01v00AQhpM4TZymRRyQemxvBA5VBZfeKO0hQu4HSkECpMqaJFvPKvautR+lrVSpHOhpbyx3fhoSf4Txui04VmQ5OzPPvu/s7G3355+oFZ4z
        P6KfG4i5MttccONd7xNccKb8D//im7+hYD9dfAWV6fAnVmKemquSeRdnYLXmILwbnsPMSHUf6HBaGhSQEc/OmU86Fge4ikNcw/Wk41bSBRdz2umy
        3sn1UgEF056kUOIQ15mdYsf1Pwp+LlXxKAX7N96t6BnkBG1r3Eg6+MT17X0aPj3zuAGhtndMK5Avl/KsAD9+87t2r3Hz8ZtAPVHXBM5mzRkcnU7e
        vlcstw3UCIcuktZUzFyS6UeOJf3PcfQ/d1BoBWVgVGiqxVHtcPVEGZSZFEtKR5U1N1Dw0GzcssHtDm4RcFX+K6uJG7hTE+PD0w9H+xx00/mQGpQx
        k06rSBJp3E0iAsW5NkVYC553a8/xPs+5YKAajCp9+hCo0kNu9wtTcqnLF5BbOqBWSIhOBGtyxkm73uZACm1AmKUw+UnaSYdpHOPETt0zw7RJNc0X
        o24ooDEVmXfdCRRlc+euNqwM9j4nkZ2ySt+hhDllVdEFK+nAhmHWU1AKrmiIrSj5bJFXGkcHcat1u9dq/dqjmf3uXf88l2Bev/IumpWWHBk/8Zqo
        K0f8ks2bR+biEoxhSoQ5dm2gi7D90jO3Vt0rDjm/ZqqOdaWgacfjRlP6unqRauuiAsqQ2FHVPUtnsih5kIgi2bojEfhuuaF3Hq9R3kf1nWfV0sSz
        7b9dg3HL
    """,
}


def content_of(name):
    return zlib.decompress(base64.b64decode(STORED[name]))


def trainer_of(rule):
    weight = gluon.Parameter("w", shape=(2,), dtype="float16")
    return gluon.Trainer([weight], rule), weight


def arrays_in(path):
    return {name: (array.dtype, array.tolist()) for name, array in nd.load(path).items()}


# Each run took two steps on the sum of w squared. `third` is what version 0.1 got from one more.
@pytest.mark.parametrize("forks", [0, 3])
@pytest.mark.parametrize(
    ("rule", "dropped", "third"),
    [
        ("sgd", ["beta1", "beta2", "epsilon"], [-0.27880859375, 0.447998046875]),
        ("adamw", ["momentum", "clip_gradient"], [-0.258056640625, -0.162109375]),
    ],
)
def test_a_checkpoint_of_version_1_is_kept_whole_and_resumes(ctx, rule, dropped, third, forks, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_bytes(content_of(f"{rule}.params"))
    if forks:
        nd.save(old, nd.load(old) | {"trainer:forks": nd.array([forks], mx.cpu(), "int64")})
    trainer, weight = trainer_of(rule)
    weight.initialize(ctx=ctx)
    trainer.load_checkpoint(old)
    trainer.save_checkpoint(new)
    before, after = arrays_in(old), arrays_in(new)
    assert (before.pop("trainer:version")[1], after.pop("trainer:version")[1]) == ([1], [2])
    assert [before.pop(f"trainer:{name}")[1] for name in dropped] == [[0]] * len(dropped)
    assert after == before
    with mx.autograd.record():
        loss = weight.data().square()
    loss.backward()
    trainer.step(1)
    assert weight.data().tolist() == third


def pickled_again(value):
    pickled = pickle.dumps(value)
    assert [text for _, text, _ in pickletools.genops(pickled) if str(text).startswith(("_", "ndrt._core"))] in (
        [],
        ["_unpickle"],
    )
    return pickle.loads(pickled)


@pytest.fixture(params=[lambda value: value, pickled_again, copy.deepcopy], ids=["old", "new", "copied"])
def unpickled(request):
    return lambda name: request.param(pickle.loads(content_of(name)))


def test_pickled_optimizers(unpickled):
    adam, adamw = unpickled("optimizers.pickle")
    assert (type(adam), adam.learning_rate, adam.beta1, adam.clip_gradient) == (mx.optimizer.Adam, 0.5, 0.25, 2)
    assert (adam.begin_num_update, adam.num_update, adam.note, adam.lr_scheduler) == (3, 5, "kept", None)
    assert (type(adamw), adamw.epsilon, adamw.multi_precision) == (mx.optimizer.AdamW, 0.5, True)
    assert (adamw.clip_gradient, adamw.learning_rate, adamw.lr_scheduler(2)) == (None, 1, 0.5)


def test_pickled_schedules(unpickled):
    assert [schedule(3) for schedule in unpickled("schedules.pickle")] == pytest.approx([0.5, 0.5, 0.25, 0.5])


class Ramp(init.Initializer):
    """The stored one was made with `super().__init__(step=3)` and `self.step = 3`."""

    def _init_weight(self, name, arr):
        arr[:] = nd.arange(arr.size) * self.step


def test_pickled_initializers(unpickled):
    def filled(initializer, name="w", shape=(2,)):
        mx.random.seed(0)
        initializer(name, values := nd.zeros(shape))
        return values.tolist()

    (*plain, ramp), load = unpickled("initializers.pickle")
    expected = [init.Xavier("gaussian", "in", 2), init.Uniform(2), init.Normal(0.5), init.MSRAPrelu("out", 0.5)]
    expected += [init.Orthogonal(2, "normal"), init.LSTMBias(3), init.Bilinear(), init.Zero(), init.One()]
    for found, wanted in zip(plain, [*expected, init.Constant([1, 2])], strict=True):
        assert (type(found), found.dumps()) == (type(wanted), wanted.dumps())
        assert filled(found, shape=(4, 1, 2, 2)) == filled(wanted, shape=(4, 1, 2, 2))
    assert (ramp.dumps(), filled(ramp)) == ('["ramp", {"step": 3}]', [0, 3])
    assert [filled(load, name) for name in ("kept", "a", "b")] == [[4, 5], [1, 1], [7, 7]]

from ndrt import nd
from ndrt.decoding import BeamSearch

from .inputs import variants


def cases():
    def search(make, dtype, width):
        decoder = BeamSearch("_ abc", beam_width=width, n_best=3, prune_history=True, hotwords=["ab"], word_times=False)
        found = decoder.decode_batch(make.draw((12, 3, 5), dtype), [12, 0, 7])
        return [nd.array([one.score for hypotheses in found for one in hypotheses])]

    yield from variants(search, ["float16", "float32"], [16, 200])

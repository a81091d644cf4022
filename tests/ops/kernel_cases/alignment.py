from ndrt import nd

from .inputs import variants


def cases():
    def with_sweeps(make, dtype):
        # Labels this wide are swept, even if their lengths are short.
        logits, labels = make.draw((520, 1, 5), dtype), make.indices((1, 2048), 1, 6)
        return nd.ctc_align(logits, labels, label_lengths=[150], log_probs=True, wildcard=5)

    def words(make):
        labels, lengths, spans, scores = nd.ctc_greedy_decode(make.draw((300, 2, 4), "float32"), times=True)
        return [labels, lengths, spans, scores, *nd.ctc_merge_words(labels, spans, scores, separator=1)]

    yield from variants(with_sweeps, ["float32", "float64"])
    yield from variants(words)

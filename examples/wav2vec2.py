"""Transcribes a WAV file with wav2vec 2.0 and beam search, and prints each word's time and confidence.

It needs `pip install transformers torchaudio soundfile`, and downloads the model (360 MB) on its first run.
"""

import argparse

import soundfile
import torch
import torchaudio
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from ndrt.decoding import BeamSearch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("wav")
parser.add_argument("--lm", help="an ARPA file of lower-case words")
parser.add_argument("--hotword", action="append", default=[], help="a word or phrase to favour")
parser.add_argument("--model", default="facebook/wav2vec2-base-960h", help="a name on the Hub, or a folder")
arguments = parser.parse_args()

processor = Wav2Vec2Processor.from_pretrained(arguments.model)
model = Wav2Vec2ForCTC.from_pretrained(arguments.model)
rate = processor.feature_extractor.sampling_rate

channels, file_rate = soundfile.read(arguments.wav, dtype="float32", always_2d=True)
audio = torchaudio.functional.resample(torch.from_numpy(channels).mean(1), file_rate, rate)
with torch.inference_mode():
    logits = model(**processor(audio.numpy(), sampling_rate=rate, return_tensors="pt")).logits[0]

tokens = [token.lower() for token in processor.tokenizer.convert_ids_to_tokens(range(logits.shape[1]))]
search = BeamSearch(tokens, arguments.lm, blank=processor.tokenizer.pad_token_id, prune_history=True)
best = search.decode(logits, hotwords=[hotword.lower() for hotword in arguments.hotword])[0]

print(best.text)
seconds = model.config.inputs_to_logits_ratio / rate
for word in best.words:
    print(f"{word.start * seconds:7.2f} {word.end * seconds:7.2f}  {word.confidence:.2f}  {word.text}")

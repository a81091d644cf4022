"""The folder in which pyctcdecode keeps a decoder."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from .. import error
from .._core import LanguageModel
from ._scorers import KenlmScore, WordScorer

_ALPHABET, _MODEL_FOLDER, _WEIGHTS, _UNIGRAMS = "alphabet.json", "language_model", "attrs.json", "unigrams.txt"
PATTERNS = [_ALPHABET, f"{_MODEL_FOLDER}/*"]
# pyctcdecode's names, and those of our options.
_WEIGHT_NAMES = {
    "alpha": "alpha",
    "beta": "beta",
    "unk_score_offset": "unknown_penalty",
    "score_boundary": "sentence_marks",
}


class Contents(NamedTuple):
    labels: list[str]
    model: Path | None
    unigrams: list[str] | None
    weights: Any
    """The options of a search."""


def _read_json(path: Path, keys: list[str]) -> list[Any]:
    try:
        found = json.loads(path.read_bytes())
    except ValueError as cause:
        raise error.ValueError(f"load_from_dir: {path} is not JSON: {cause}") from None
    if not isinstance(found, dict) or not found.keys() >= set(keys):
        raise error.ValueError(f"load_from_dir: expected {path} to have {', '.join(keys)}")
    return [found[key] for key in keys]


def read(folder: Path, unigram_encoding: str | None) -> Contents:
    (labels,) = _read_json(folder / _ALPHABET, ["labels"])
    inner = folder / _MODEL_FOLDER
    if not inner.exists():
        return Contents(labels, None, None, {})
    names = {path.name for path in inner.iterdir() if not path.name.startswith((".", "__"))} - {_WEIGHTS, _UNIGRAMS}
    if len(names) != 1:
        raise error.ValueError(f"load_from_dir: expected one language model in {inner}, found {sorted(names)}")
    weights = dict(zip(_WEIGHT_NAMES.values(), _read_json(inner / _WEIGHTS, list(_WEIGHT_NAMES)), strict=True))
    lines = (inner / _UNIGRAMS).read_text(unigram_encoding or "utf-8-sig").split("\n")
    return Contents(labels, inner / names.pop(), [line for line in lines if line], weights)


def write(
    folder: Path,
    labels: list[str],
    are_pieces: bool,
    model: LanguageModel | WordScorer | None,
    unigrams: list[str],
    weights: Any,
) -> None:
    inner = folder / _MODEL_FOLDER
    if inner.exists():
        raise FileExistsError(f"save_to_dir: {inner} exists. Remove it, or choose another folder")
    if isinstance(model, LanguageModel):
        inner.mkdir(parents=True)
        model.save(inner / "model.safetensors")
    elif model is not None:
        if not isinstance(model.score, KenlmScore):
            raise error.ValueError("save_to_dir: a WordScorer's function cannot be saved")
        inner.mkdir(parents=True)
        shutil.copyfile(model.score.path, inner / model.score.path.name)
    if model is not None:
        (inner / _UNIGRAMS).write_text("".join(f"{word}\n" for word in unigrams), "utf-8")
        named = {theirs: float(weights[ours]) for theirs, ours in _WEIGHT_NAMES.items()}
        (inner / _WEIGHTS).write_text(json.dumps(named | {"score_boundary": weights["sentence_marks"]}))
    # Last, so that a folder whose save failed does not load.
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _ALPHABET).write_text(json.dumps({"labels": labels, "is_bpe": are_pieces}))

"""Draws random lines of text, with a pen whose size, slant, shake and ink vary."""

import itertools

import numpy as np

HEIGHT, WIDTH, LONGEST = 16, 96, 8

# A glyph is a few strokes through these points:
#   a b c
#   d e f
#   g h i
#   j k l
#   m n o
GLYPHS = {
    "0": "bdjnlfb cm", "1": "dbn", "2": "dbfmo", "3": "dbfhlnj", "4": "ocjl", "5": "caghlnm",
    "6": "cbdjnlhg", "7": "acn", "8": "bdlnjfb", "9": "mnlfbdhi", "A": "mdbfo gi", "B": "amnlhfba gh",
    "C": "cbdjno", "D": "amnlfba", "E": "camo gh", "F": "cam gh", "G": "cbdjnoih", "H": "am co gi",
    "I": "ac bn mo", "J": "clnj", "K": "am cgo", "L": "amo", "M": "mahco", "N": "maoc",
    "O": "bdjnlfb", "P": "mabfhg", "Q": "bdjnlfb ho", "R": "mabfhgo", "S": "fbdlnj", "T": "ac bn",
    "U": "amoc", "V": "anc", "W": "amhoc", "X": "ao cm", "Y": "ahc hn", "Z": "acmo gi",
}  # fmt: skip
ALPHABET = "".join(GLYPHS)
POINTS = np.array([(column / 2, row / 4) for row in range(5) for column in range(3)])
SEGMENTS = [
    np.array([pair for stroke in glyph.split() for pair in itertools.pairwise(stroke.encode())]) - ord("a")
    for glyph in GLYPHS.values()
]
ALONG = (np.arange(12) + 0.5) / 12  # Where the pen leaves a dot on a segment.


def draw_line(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An image of (1, HEIGHT, WIDTH), and its letters' places in ALPHABET, padded with -1."""
    count = random.integers(3, LONGEST + 1)
    letters = random.integers(len(ALPHABET), size=count)
    width, height, slant = random.uniform([5.5, 9.5, -0.1], [7.5, 12.5, 0.2])
    advances = width + random.uniform(3, 4, count)
    lefts = advances.cumsum() - advances + random.uniform(2, WIDTH - advances.sum())
    tops = random.uniform(1, HEIGHT - 2 - height) + random.uniform(-0.5, 0.5, count)

    points = POINTS * [width, height] + random.normal(0, 0.2, (count, *POINTS.shape))
    points[..., 0] += lefts[:, None] + slant * (height / 2 - points[..., 1])
    points[..., 1] += tops[:, None]
    ends = np.concatenate([own[SEGMENTS[letter]] for own, letter in zip(points, letters, strict=True)])
    spans = ends[:, 1] - ends[:, 0]
    x, y = (ends[:, :1] + spans[:, None] * ALONG[:, None]).reshape(-1, 2, 1).astype("float32").swapaxes(0, 1)
    ink = np.repeat(np.hypot(*spans.T) / len(ALONG), len(ALONG)).astype("float32")

    pen = random.uniform(0.9, 1.4)
    rows = np.maximum(0, 1 - np.abs(np.arange(HEIGHT, dtype="float32") - y) / pen)
    columns = np.maximum(0, 1 - np.abs(np.arange(WIDTH, dtype="float32") - x) / pen)
    image = np.minimum(1, (rows.T * ink) @ columns) * random.uniform(0.6, 1)
    image += random.normal(random.uniform(0, 0.3), random.uniform(0.02, 0.1), image.shape)
    return image[None], np.append(letters, [-1] * (LONGEST - count)).astype("float32")

"""RecordIO, spelled out byte by byte. As a script, it writes seeds for the fuzzer to a folder."""

import struct
import sys
from pathlib import Path

MAGIC = struct.pack("<I", 0xCED7230A)
CONTENTS = [
    b"",
    b"a",
    b"four",
    b"\0" * 7,
    MAGIC,
    MAGIC * 3,
    b"head" + MAGIC + b"tail!",
    b"x" + MAGIC + b"not aligned",
    b"ends" + MAGIC,
    b"ends" + MAGIC[:3],
    bytes(range(70)),
]


def part(kind, content):
    return MAGIC + struct.pack("<I", kind << 29 | len(content)) + content + b"\0" * (-len(content) % 4)


def encode(content):
    pieces = [b""]
    for start in range(0, len(content), 4):
        if content[start : start + 4] == MAGIC:
            pieces.append(b"")
        else:
            pieces[-1] += content[start : start + 4]
    return b"".join(map(part, [0] if len(pieces) == 1 else [1, *[2] * (len(pieces) - 2), 3], pieces))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(len(CONTENTS)):
        (folder / f"seed{number}.rec").write_bytes(b"".join(map(encode, CONTENTS[number : number + 3])))

"""Images, iterators and RecordIO, on MXNet and on ndrt. MXNet's Python has no Pillow, so PNGs are made by hand."""

import random
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np

PIXELS = np.random.RandomState(0).randint(0, 256, (8, 6, 3)).astype(np.uint8)
MAGIC = struct.pack("<I", 0xCED7230A)

# x is a uint8 image of 8x6x3, f the same in float32, g one channel of f, and t what ToTensor makes of x.
IMAGES = [
    *(f"image.imresize(g, {size}, {interp})" for interp in range(5) for size in ["4, 3", "7, 9", "2, 9", "3, 4"]),
    *(f"image.imresize(x, {how})" for how in ["4, 3", "7, 2", "3, 4", "2, 9, 0", "2, 2, 3", "3, 4, 3", "4, 5, 3"]),
    *(f"image.copyMakeBorder(g[:2, :3], 1, 3, 0, 2, type={kind}, value=7)" for kind in range(5)),
    *(f"image.imrotate(t[:1], {how})" for how in ["30", "-100, zoom_in=True", "200, zoom_out=True"]),
    *(f"nd.image.random_{name}({x}[:2], 1.25, 1.25)" for name in ["brightness", "contrast"] for x in "xg"),
    *(f"image.{name}JitterAug(0.5)(f[:2])" for name in ["Brightness", "Contrast", "Saturation", "Hue"]),
    *"""
    image.resize_short(f, 3); image.fixed_crop(x, 1, 2, 3, 2); image.fixed_crop(f, 1, 2, 4, 5, (2, 2))
    image.center_crop(x, (3, 2))[0]; image.center_crop(g, (9, 2))[0]; image.random_crop(x, (2, 3))[0]
    image.random_size_crop(f, (3, 2), 0.3, (0.5, 2))[0]; image.random_size_crop(f, (2, 2), (1, 1), (9, 9))[0]
    image.color_normalize(f[:1], nd.array([1, 2, 3]), nd.array([2, 4, 8])); np.array(image.scale_down((6, 8), (9, 20)))
    image.copyMakeBorder(x[:1, :1], 1, 0, 0, 1, values=(1, 2, 3)); image.random_rotate(t[:1], (-40, 40))
    image.imrotate(t[:2].expand_dims(1)[:, :, :3], nd.array([10, 90])); nd.image.random_hue(f[:2], 0.3, 0.3)
    nd.image.adjust_lighting(x[:1], (1, -2, 3)); nd.image.flip_left_right(x[:2]); nd.image.flip_top_bottom(g)
    t[:, :2]; T.ToTensor()(x[:2].expand_dims(1)); T.Normalize((0.1, 0.2, 0.3), (1, 2, 4))(t[:, :1]); T.Cast()(x[0])
    T.Normalize(0.5, 2)(t[:, :1].expand_dims(0)); T.Resize(3, True)(x); T.Resize((2, 3))(nd.stack(g, -g))
    T.CenterCrop((3, 2))(x); T.CropResize(1, 2, 3, 4, 2, 1)(x); T.RandomResizedCrop(2)(x); T.Rotate(45)(t[:1])
    T.Compose([T.Resize(4), T.CenterCrop(2), T.ToTensor(), T.Normalize(0.5, 0.25)])(x); image.RandomGrayAug(1)(f[:1])
    image.SequentialAug(image.CreateAugmenter((3, 2, 3), 5, True, False, True, True, True, 0.2, 0.2, 0.2, 0.2, 1))(x)
    image.imdecode(png(PIXELS[:2])); image.imdecode(png(PIXELS[:2]), to_rgb=0); image.imdecode(png(PIXELS[:2, :, :2]))
    image.imdecode(png(PIXELS[:2].reshape(3, 3, 4))); image.imdecode(png(PIXELS[:2].astype('>u2') * 256 + 200))
    """.replace(";", "\n")
    .strip()
    .splitlines(),
]

# In these, the folder holds five samples in each kind of file.
RECORDS = "path_imgrec=folder + '/a.rec', data_shape=(3, 1, 2), batch_size=3"
TABLE = "data_csv=folder + '/a.csv', data_shape=(2,), batch_size=3"
LISTED = "path_imglist=folder + '/a.lst', label_width=2"
ITERATORS = [
    *(
        f"io.NDArrayIter(np.arange(5), -np.arange(5), {size}, last_batch_handle='{mode}')"
        for mode in ["pad", "discard", "roll_over"]
        for size in [3, 5]
    ),
    "io.NDArrayIter(np.arange(9).reshape(3, 3), np.arange(9).reshape(3, 3).T, 2, layout='TN')",
    "io.ResizeIter(io.NDArrayIter(np.arange(5), np.arange(5), 2), 4, False)",
    f"io.CSVIter({TABLE})",
    f"io.CSVIter({TABLE}, label_csv=folder + '/a.csv', label_shape=(2,), dtype='int32')",
    "io.MNISTIter(image=folder + '/images', label=folder + '/labels', batch_size=2, shuffle=False)",
    "io.MNISTIter(image=folder + '/images', label=folder + '/labels', batch_size=4, shuffle=False, flat=True)",
    f"io.ImageRecordIter({RECORDS}, preprocess_threads=1)",
    f"io.ImageRecordIter({RECORDS}, preprocess_threads=1, resize=2, mirror=True, mean_r=9, std_b=2, scale=0.5)",
    f"io.ImageRecordIter({RECORDS}, preprocess_threads=1, {LISTED})",
    *(f"image.ImageIter({RECORDS}, last_batch_handle='{mode}')" for mode in ["pad", "discard"]),
    f"image.ImageIter({RECORDS}, path_imgidx=folder + '/a.idx', shuffle=True, rand_crop=True, rand_mirror=True)",
    f"image.ImageIter(2, (3, 1, 1), {LISTED}, path_root=folder, num_parts=2, part_index=1)",
    f"image.ImageIter(3, (3, 1, 1), {LISTED}, path_root=folder, last_batch_handle='roll_over')",
]

# The bytes of the files that each writes are compared, so each reads the other's.
CONTENTS = [
    "[b'', b'a', b'four', b'seven..']",
    "[MAGIC, b'head' + MAGIC * 2 + b'tail!', b'x' + MAGIC, b'ends' + MAGIC]",
]
CONTENTS += ["[recordio.pack((5, 1.5, 2**40, 3), b'abc'), recordio.pack((0, [1, 2.5], 1, 0), b'')]"]


def png(pixels):
    def chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    height, width, channels = pixels.shape
    header = struct.pack(">2I5B", width, height, 8 * pixels.itemsize, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def evaluate(mx, source, **names):
    random.seed(1)
    np.random.seed(1)
    modules = {name: getattr(mx, name) for name in ["image", "io", "nd", "recordio"]}
    return eval(source.strip(), globals() | modules | names)


def run_image(mx, source):
    transforms = mx.gluon.data.vision.transforms
    with mx.cpu():
        x, f = mx.nd.array(PIXELS, dtype="uint8"), mx.nd.array(PIXELS)
        return [evaluate(mx, source, T=transforms, x=x, f=f, g=f[:, :, :1], t=transforms.ToTensor()(x))]


def write_samples(mx, folder):
    writer = mx.recordio.MXIndexedRecordIO(str(folder / "a.idx"), str(folder / "a.rec"), "w")
    for number in range(5):
        (folder / f"{number}.png").write_bytes(png(PIXELS[number : number + 4]))
        writer.write_idx(number, mx.recordio.pack((0, number, number, 0), (folder / f"{number}.png").read_bytes()))
    writer.close()
    (folder / "a.lst").write_text("".join(f"{number}\t{-number}\t0.5\t{number}.png\n" for number in range(5)))
    (folder / "a.csv").write_text("".join(f"{number},{number * 7}\n" for number in range(5)))
    (folder / "images").write_bytes(struct.pack(">4I", 0x803, 5, 1, 2) + PIXELS.tobytes()[:10])
    (folder / "labels").write_bytes(struct.pack(">2I", 0x801, 5) + bytes(range(5)))


def run_iterator(mx, source):
    """Three passes, and the shapes that were announced."""
    with tempfile.TemporaryDirectory() as folder:
        write_samples(mx, Path(folder))
        batches = evaluate(mx, source, folder=folder)
        found = [
            [],
            [],
            [],
            [shape for _, shape in batches.provide_data],
            [shape for _, shape in batches.provide_label],
        ]
        for _ in range(3):
            for batch in batches:
                for column, part in zip(found, [batch.data[0].asnumpy(), batch.label[0].asnumpy(), batch.pad]):  # noqa: B905
                    column.append(part)
            found[2].append(-1)
            batches.reset()
        return list(map(np.array, found))


def run_recordio(mx, source):
    with tempfile.TemporaryDirectory() as folder:
        paths = f"{folder}/a.idx", f"{folder}/a.rec"
        writer = mx.recordio.MXIndexedRecordIO(*paths, "w")
        for number, content in enumerate(evaluate(mx, source)):
            writer.write_idx(9 - number, content)
        writer.close()
        records = b"|".join(mx.gluon.data.RecordFileDataset(paths[1]))
        return [np.frombuffer(content, np.uint8) for content in [records, *(Path(path).read_bytes() for path in paths)]]


FAMILIES = {
    "images": (run_image, [source.strip() for source in IMAGES]),
    "iterators": (run_iterator, ITERATORS),
    "recordio": (run_recordio, CONTENTS),
}

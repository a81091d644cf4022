"""Decoding, the transforms, and the datasets and iterators of images. tests/mxnet compares their numbers."""

import colorsys
import io
import pickle
import sys

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import ndrt as mx
from ndrt.gluon.data import vision
from ndrt.gluon.data.vision import transforms

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
PICTURE = Image.fromarray(PIXELS)


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def decoded(content, *arguments, **options):
    return mx.image.imdecode(content, *arguments, **options).asnumpy()


def test_images_as_people_save_them():
    grey, palette = PIXELS[:, :, :1], PICTURE.quantize(16)
    colours = np.reshape(palette.getpalette(), (-1, 3))[np.asarray(palette)]
    deep = Image.fromarray(grey[:, :, 0].astype(np.uint16) * 256 + 255)
    for content, expected in [
        *((encoded(PICTURE, kind, lossless=True), PIXELS) for kind in ("PNG", "BMP", "TIFF", "PPM", "WEBP")),
        (encoded(Image.fromarray(np.dstack([PIXELS, grey]))), PIXELS),
        (encoded(Image.fromarray(grey[:, :, 0])), grey),
        (encoded(Image.fromarray(PIXELS[:, :, :2])), grey),
        (encoded(Image.fromarray(grey[:, :, 0] > 99)), (grey > 99) * 255),
        *((encoded(deep, kind), grey) for kind in ("PNG", "TIFF")),
        (encoded(palette, transparency=bytes(range(16))), colours),
        (encoded(palette, "GIF"), colours),
    ]:
        np.testing.assert_array_equal(decoded(content), np.broadcast_to(expected, PIXELS.shape))
        luma = np.broadcast_to(expected, PIXELS.shape) @ [[0.299], [0.587], [0.114]]
        np.testing.assert_allclose(decoded(content, 0), luma, atol=0.51)
    inks = encoded(Image.new("CMYK", (8, 8), (55, 155, 255, 51)), "JPEG")
    np.testing.assert_allclose(decoded(inks)[0, 0], [160, 80, 0], atol=2)
    np.testing.assert_array_equal(decoded(np.frombuffer(encoded(PICTURE), np.uint8), to_rgb=0), PIXELS[:, :, ::-1])


@pytest.mark.parametrize("repeats", [(31, 23, 1), (1, 1700, 1)])
def test_a_large_image_is_whole(repeats):
    pixels = np.tile(PIXELS, repeats)
    content = encoded(Image.fromarray(pixels), "BMP")
    np.testing.assert_array_equal(decoded(content), pixels)
    np.testing.assert_array_equal(decoded(content, to_rgb=False), pixels[:, :, ::-1])


def test_exif_turns_an_image_only_on_request():
    exif = Image.Exif()
    exif[0x112] = 6
    plain, tagged = encoded(PICTURE, "JPEG"), encoded(PICTURE, "JPEG", exif=exif)
    np.testing.assert_array_equal(decoded(tagged), decoded(plain))
    np.testing.assert_array_equal(decoded(tagged, upright=True), np.rot90(decoded(plain), -1))


@pytest.mark.parametrize("content", [b"", b"<html>", encoded(PICTURE)[:200], encoded(PICTURE, "JPEG")[:-99]], ids=len)
def test_a_damaged_image_is_named(tmp_path, content):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(mx.error.FormatError, match=r"a\.jpg"):
        mx.image.imread(tmp_path / "a.jpg")
    with pytest.raises(mx.error.FileNotFoundError, match=r"b\.jpg"):
        mx.image.imread(tmp_path / "b.jpg")


def test_large_or_damaged_metadata_in_a_png_is_passed_over():
    long, short = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    long.add_itxt("history", "x" * 3_000_000, zip=True)
    short.add_text("author", "somebody")
    edited = encoded(PICTURE, "PNG", pnginfo=short).replace(b"somebody", b"nobody  ")
    for content in (encoded(PICTURE, "PNG", pnginfo=long), encoded(PICTURE, "PNG", icc_profile=bytes(2**21)), edited):
        assert mx.image.imdecode(content).tolist() == PIXELS.tolist()
        with pytest.raises(mx.error.FormatError, match="truncated"):
            mx.image.imdecode(content[:-99])


def test_only_decoding_needs_pillow(run):
    program = """if True:
        import sys; sys.modules["PIL"] = None
        import ndrt as mx
        assert not {"ndrt.gluon.data", "ndrt.image", "urllib.request"} & sys.modules.keys()
        assert mx.gluon.data.vision.transforms.Resize(3)(mx.nd.ones((5, 5, 1))).shape == (3, 3, 1)
        mx.image.imdecode(b"")
    """
    assert "ndrt[image]" in run(sys.executable, "-c", program, status=1).stderr


@pytest.mark.parametrize("interp", range(5))
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64", "int16", "float16"])
def test_resizing_takes_any_view_and_any_channels(interp, dtype):
    image = mx.nd.array(PIXELS, dtype=dtype)
    view = image.swapaxes(0, 1)[::-2, 1:, ::-1]
    for size in [(1, 1), (4, 31), (11, 10), (33, 5)]:
        resized = mx.image.imresize(view, *size, interp)
        assert (resized.shape, resized.dtype) == ((*size[::-1], 3), image.dtype)
        planes = [mx.image.imresize(view[:, :, part].copy(), *size, interp) for part in (slice(2), slice(2, 3))]
        assert resized.tolist() == mx.nd.concat(*planes, dim=2).tolist()
        flat = mx.image.imresize(mx.nd.full((1, 2, 3), 100, dtype=dtype), *size, interp)
        np.testing.assert_allclose(flat.asnumpy(), 100, rtol=1e-5)
    assert mx.image.imresize(image, 20, 12, interp).asnumpy() == pytest.approx(PIXELS, abs=1e-3)


def test_bilinear_resizing_is_the_same_with_a_gradient_and_on_a_gpu(ctx):
    batch = mx.nd.array(np.stack([PIXELS, PIXELS[::-1]]))
    expected = transforms.Resize((7, 30))(batch).asnumpy()
    tracked = batch.as_in_context(ctx)
    tracked.attach_grad()
    with mx.autograd.record():
        resized = transforms.Resize((7, 30))(tracked)
    resized.backward()
    np.testing.assert_allclose(resized.asnumpy(), expected, atol=1e-3)
    assert tracked.grad.sum().item() == pytest.approx(expected.size)
    np.testing.assert_allclose(transforms.Resize((7, 30))(tracked.astype("uint8")).asnumpy(), expected, atol=1)


def test_hue_and_saturation(ctx):
    image = mx.nd.array(PIXELS, ctx)
    image[0, 0] = 7
    pixels = image.asnumpy().astype(float).reshape(-1, 3)
    for turns in (-0.3, 0, 0.1, 1.9):
        expected = [colorsys.hsv_to_rgb((h + turns) % 1, s, v) for h, s, v in (colorsys.rgb_to_hsv(*x) for x in pixels)]
        np.testing.assert_allclose(
            mx.nd.image.random_hue(image, turns, turns).reshape(-1, 3).asnumpy(), expected, atol=1e-2
        )
    halved = mx.nd.image.random_saturation(image, 0.5, 0.5).reshape(-1, 3).asnumpy()
    np.testing.assert_allclose(halved, (pixels + pixels @ [[0.299], [0.587], [0.114]]) / 2, atol=1e-3)


RANDOM = [
    transforms.RandomResizedCrop((20, 12)),
    transforms.RandomFlipLeftRight(),
    transforms.RandomFlipTopBottom(),
    transforms.RandomBrightness(0.5),
    transforms.RandomContrast(0.5),
    transforms.RandomSaturation(0.5),
    transforms.RandomHue(0.2),
    transforms.RandomColorJitter(0.2, 0.2, 0.2, 0.2),
    transforms.RandomLighting(0.5),
    transforms.RandomApply([transforms.RandomHue(0.2)]),
    transforms.Compose([transforms.Cast(), transforms.RandomRotation((-9, 9)), transforms.Cast("uint8")]),
]


@pytest.mark.parametrize("transform", RANDOM, ids=lambda transform: type(transform).__name__)
def test_a_random_transform_varies_and_leaves_its_input(ctx, transform):
    image = mx.nd.array(PIXELS, ctx, "uint8")
    mx.random.seed(0)
    dataset = mx.gluon.data.SimpleDataset([image] * 12).transform(pickle.loads(pickle.dumps(transform)))
    (batch,) = mx.gluon.data.DataLoader(dataset, 12)
    assert (batch.shape, batch.dtype, batch.context) == ((12, *PIXELS.shape), np.uint8, ctx)
    assert len({result.tobytes() for result in batch.asnumpy()}) > 1
    assert image.tolist() == PIXELS.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: transforms.Normalize((0, 0, 0), 1)(x), "channels before"),
        (lambda x: transforms.ToTensor()(x[0]), "3 axes"),
        (lambda x: transforms.ToTensor()(x.asnumpy()), "nd.array"),
        (lambda x: transforms.Resize(-1)(x), "positive"),
        (lambda x: transforms.Resize(3, interpolation=5)(x), "interpolation"),
        (lambda x: transforms.CropResize(15, 0, 6, 2)(x), "does not lie"),
        (lambda x: transforms.Rotate(5)(x), "float32"),
        (lambda x: transforms.RandomHue(0.1)(x.T), "which are last"),
        (lambda x: mx.image.fixed_crop(x, -1, 0, 2, 2), "does not start"),
        (lambda x: mx.image.imresize(x[:0], 2, 2), "expected an image"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(mx.Error, match=message):
        call(mx.nd.array(PIXELS, dtype="uint8"))


def test_a_folder_of_classes(tmp_path):
    for name in ["dog/2.PNG", "dog/10.jpeg", "cat é/a.png", "cat é/._a.png", ".hidden/a.png", "dog/a.txt", "list.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encoded(PICTURE))
    with pytest.warns(UserWarning, match=r"ignores 2, such as .*a\.txt"):
        dataset = vision.ImageFolderDataset(tmp_path)
    assert dataset.synsets == ["cat é", "dog"]
    assert [path.rsplit("/", 1)[1] for path, _ in dataset.items] == ["a.png", "10.jpeg", "2.PNG"]
    ((images, labels),) = mx.gluon.data.DataLoader(dataset, 3, num_workers=1)
    assert (images.tolist(), labels.tolist()) == ([PIXELS.tolist()] * 3, [0, 1, 1])


@pytest.mark.parametrize("root", ["./pets", "./pets/", "pets//"])
def test_the_paths_of_a_folder_begin_with_its_root(tmp_path, monkeypatch, root):
    (tmp_path / "pets/cat").mkdir(parents=True)
    (tmp_path / "pets/cat/a.png").write_bytes(encoded(PICTURE))
    monkeypatch.chdir(tmp_path)
    assert vision.ImageFolderDataset(root).items == [(root.removesuffix("/") + "/cat/a.png", 0)]


@pytest.fixture
def records(tmp_path):
    with mx.recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as writer:
        for number in range(10):
            writer.write_idx(number, mx.recordio.pack((0, [number, 0.5], number, 0), encoded(PICTURE)))
    return tmp_path / "a.rec"


def test_records_of_images(records):
    ((images, labels),) = mx.gluon.data.DataLoader(vision.ImageRecordDataset(records).take(2), 2, num_workers=1)
    assert (images.tolist(), labels.tolist()) == ([PIXELS.tolist()] * 2, [[0, 0.5], [1, 0.5]])
    assert vision.ImageRecordDataset(records, 0, lambda image, _: image.shape)[-1] == (12, 20, 1)


def test_the_record_iterator_follows_its_seed_alone(records):
    def run(**options):
        options |= {"shuffle": True, "rand_mirror": True, "brightness": 0.3, "pca_noise": 0.1, "label_width": 2}
        options |= {"random_resized_crop": True, "min_random_area": 0.2, "max_aspect_ratio": 0.2}
        batches = mx.io.ImageRecordIter(path_imgrec=records, data_shape=(3, 4, 4), batch_size=5, **options)
        return [[(x.data[0].tolist(), x.index.tolist()) for x in (batches.reset() or batches)] for _ in range(2)]

    first, second = run(preprocess_threads=1)
    assert [first, second] == run(preprocess_threads=3) != run(seed=1)
    assert first != second
    assert sorted(first[0][1] + first[1][1]) == list(range(10))
    with pytest.raises(ValueError, match="lacks the option random_h=9"):
        run(random_h=9, max_shear_ratio=0)


def test_a_list_of_images_as_editors_save_it(tmp_path):
    (tmp_path / "a é.png").write_bytes(encoded(PICTURE))
    path = tmp_path / "a.lst"
    path.write_bytes("\ufeff7\t1.5\ta é.png\r\n\r\n3\t2\ta é.png\t\r\n".encode())
    (batch,) = mx.image.ImageIter(5, (3, 12, 20), path_imglist=path, path_root=tmp_path)
    assert (batch.label[0].tolist(), batch.pad) == ([1.5, 2, 1.5, 2, 1.5], 3)
    assert batch.data[0][4].tolist() == PIXELS.transpose(2, 0, 1).tolist()
    for line in ["7\t1\tagain.png", "8 1 spaces.png", "8\tdog\ta.png"]:
        path.write_text(f"7\t1\ta.png\n{line}\n")
        with pytest.raises(mx.error.FormatError, match="at line 2"):
            mx.image.ImageIter(1, (3, 4, 4), path_imglist=path)


def test_a_table_of_numbers_as_spreadsheets_save_it(tmp_path):
    def read(text, **options):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return next(mx.io.CSVIter(data_csv=tmp_path / "a.csv", data_shape=2, batch_size=2, **options)).data[0].tolist()

    assert read('\ufeff"1", 2.5,\r\n,,\r\n\r\n-3,4e1') == [[1, 2.5], [-3, 40]]
    assert read(f"{2**60 + 1},2\n1.0e+00,4", dtype="int64") == [[2**60 + 1, 2], [1, 4]]
    assert read("1;2.5\n3;4") == read("1\t2.5\n3\t4") == [[1, 2.5], [3, 4]]
    for text in ["x,y\n1,2", "1,5;2", "1,5\t2", "1,2,3", "1,\n3,4", '"1,5"', "1_0,2"]:
        with pytest.raises(mx.error.FormatError, match="at line 1"):
            read(text)

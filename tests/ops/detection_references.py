"""The detection ops in NumPy, and seeded cases for them. Any module with MXNet's functions can run the cases."""

import itertools

import numpy as np


def draw_boxes(random, *shape, size=0.4):
    corners = random.uniform(0, 1 - size, (*shape, 2))
    return np.concatenate([corners, corners + random.uniform(size / 4, size, (*shape, 2))], -1)


def draw_rows(random, *shape, size=0.4):
    """Class, score and box, with many equal scores."""
    ids, scores = random.integers(-1, 3, (*shape, 1)), random.integers(-5, 50, (*shape, 1)) / 50
    return np.concatenate([ids, scores, draw_boxes(random, *shape, size=size)], -1).astype("float32")


def overlaps(box, others):
    shared = np.clip(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0, None).prod(1)
    with np.errstate(invalid="ignore"):
        return shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared)


def survivors(boxes, ids, suppresses):
    alive = np.ones(len(boxes), bool)
    for i, box in enumerate(boxes):
        if alive[i]:
            alive[i + 1 :] &= ~(suppresses(overlaps(box, boxes[i + 1 :])) & (ids[i + 1 :] == ids[i]))
    return alive


def corners_of(boxes):
    return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def centres_of(boxes):
    return np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1)


def box_nms(data, **given):
    defaults = {"overlap_thresh": 0.5, "valid_thresh": 0, "topk": -1, "coord_start": 2, "score_index": 1}
    options = {**defaults, "id_index": -1, "background_id": -1, "in_format": "corner", "out_format": "corner", **given}
    columns, score = slice(options["coord_start"], options["coord_start"] + 4), options["score_index"]
    result = np.full_like(data, -1)
    for image in np.ndindex(data.shape[:-2]):
        rows = data[image][data[image][:, score] > np.float32(options["valid_thresh"])]
        if options["id_index"] >= 0:
            rows = rows[rows[:, options["id_index"]] != options["background_id"]]
        rows = rows[np.argsort(-rows[:, score], kind="stable")][: None if options["topk"] < 0 else options["topk"]]
        by_class = options["id_index"] >= 0 and not options.get("force_suppress")
        ids = rows[:, options["id_index"]].astype(int) if by_class else np.zeros(len(rows))
        boxes = corners_of(rows[:, columns]) if options["in_format"] == "center" else rows[:, columns]
        rows = rows[survivors(boxes, ids, lambda found: found > np.float32(options["overlap_thresh"]))]
        if options["in_format"] != options["out_format"]:
            converted = (centres_of if options["out_format"] == "center" else corners_of)(rows[:, columns])
            rows[:, columns] = np.where(rows[:, columns][:, :1] < 0, rows[:, columns], converted)
        result[image][: len(rows)] = rows
    return result


def MultiBoxPrior(data, sizes=(1,), ratios=(1,), clip=False, steps=(-1, -1), offsets=(0.5, 0.5)):
    height, width = data.shape[2:]
    steps = steps if steps[0] > 0 else (1 / height, 1 / width)
    shapes = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    centres = [
        [
            (x + offsets[1]) * steps[1],
            (y + offsets[0]) * steps[0],
            size * ratio**0.5 * height / width,
            size / ratio**0.5,
        ]
        for y, x in np.ndindex(height, width)
        for size, ratio in shapes
    ]
    return corners_of(np.array([centres])).clip(*((0, 1) if clip else (-np.inf, np.inf)))


def MultiBoxDetection(cls_prob, loc_pred, anchor, clip=True, threshold=0.01, nms_threshold=0.5, **given):
    result = np.full((len(cls_prob), anchor.shape[1], 6), -1.0)
    anchors, variances = centres_of(anchor[0]), given.get("variances", (0.1, 0.1, 0.2, 0.2))
    for image, classes in enumerate(cls_prob[:, 1:]):
        offsets = loc_pred[image].reshape(-1, 4) * variances
        moved = np.hstack([anchors[:, :2] + offsets[:, :2] * anchors[:, 2:], np.exp(offsets[:, 2:]) * anchors[:, 2:]])
        boxes = corners_of(moved).clip(0, 1) if clip else corners_of(moved)
        rows = np.column_stack([classes.argmax(0), classes.max(0), boxes])[classes.max(0) >= np.float32(threshold)]
        if 0 < nms_threshold <= 1:
            best = rows[np.argsort(-rows[:, 1], kind="stable")][: given.get("nms_topk")]
            ids = best[:, 0] * (not given.get("force_suppress"))
            best[~survivors(best[:, 2:], ids, lambda found: found >= nms_threshold), 0] = -1
            rows[:, 0] = -1
            rows[: len(best)] = best
        result[image, : len(rows)] = rows
    return result


def MultiBoxTarget(anchor, label, cls_pred, overlap_threshold=0.5, ignore_label=-1, **given):
    offsets, masks = np.zeros((2, len(label), *anchor.shape[1:]))
    classes = np.full(offsets.shape[:2], float(ignore_label))
    for image, rows in enumerate(label):
        rows = rows[: [*rows[:, 0], -1].index(-1)]
        if len(rows) == 0:
            continue
        table = np.column_stack([overlaps(row[1:5], anchor[0]) for row in rows])
        matches = np.where((table.max(1) > overlap_threshold) & (overlap_threshold > 0), table.argmax(1), -1)
        free = table.copy()
        while free.max() > 1e-6:
            place, owner = np.unravel_index(free.argmax(), free.shape)
            matches[place] = owner
            free[place], free[:, owner] = 0, 0
        found = matches >= 0
        negatives = np.flatnonzero(~found)
        if (ratio := given.get("negative_mining_ratio", -1)) > 0:
            background = np.exp(cls_pred[image, 0]) / np.exp(cls_pred[image]).sum(0)
            negatives = negatives[table.max(1)[negatives] < given.get("negative_mining_thresh", 0.5)]
            count = max(int(found.sum() * ratio), given.get("minimum_negative_samples", 0))
            negatives = negatives[np.argsort(background[negatives], kind="stable")][:count]
        classes[image, negatives] = 0
        classes[image, found] = rows[matches[found], 0] + 1
        wanted, own = centres_of(rows[matches[found], 1:5]), centres_of(anchor[0, found])
        moves = np.hstack([(wanted[:, :2] - own[:, :2]) / own[:, 2:], np.log(wanted[:, 2:] / own[:, 2:])])
        offsets[image, found], masks[image, found] = moves / given.get("variances", (0.1, 0.1, 0.2, 0.2)), 1
    return [offsets.reshape(len(label), -1), masks.reshape(len(label), -1), classes]


def ROIPooling(data, rois, pooled_size, spatial_scale):
    def spans(low, high, bins):
        edges = np.arange(bins + 1, dtype="float32") * (np.float32(max(high - low + 1, 1)) / np.float32(bins))
        return [
            slice(*np.clip([low + np.floor(a), low + np.ceil(b)], 0, None).astype(int))
            for a, b in itertools.pairwise(edges)
        ]

    result = np.zeros((len(rois), data.shape[1], *pooled_size))
    for region, (image, *box) in enumerate(rois):
        left, top, right, bottom = (int(np.trunc(x * spatial_scale + np.copysign(0.5, x))) for x in box)
        rows, columns = spans(top, bottom, pooled_size[0]), spans(left, right, pooled_size[1])
        for y, x in np.ndindex(*pooled_size):
            if 0 <= image < len(data) and (pixels := data[int(image), :, rows[y], columns[x]]).size:
                result[region, :, y, x] = pixels.max((1, 2))
    return result


def ROIAlign(data, rois, pooled_size, spatial_scale, sample_ratio=-1, position_sensitive=False, aligned=False):
    def weights(low, high, bins, extent):
        """Of each pixel in each bin."""
        size = (high - low if aligned else max(high - low, 1)) / bins
        count = sample_ratio if sample_ratio > 0 else int(np.ceil(size))
        samples = (low + size * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count))[..., None]
        tents = np.clip(1 - np.abs(samples.clip(0, extent - 1) - np.arange(extent)), 0, None)
        return (tents * ((samples >= -1) & (samples <= extent))).sum(1) / max(count, 1)

    results = []
    for image, *box in rois:
        left, top, right, bottom = np.array(box, "float64") * spatial_scale - 0.5 * aligned
        rows = weights(top, bottom, pooled_size[0], data.shape[2]) * (image >= 0)
        pooled = rows @ data[int(image)] @ weights(left, right, pooled_size[1], data.shape[3]).T
        if position_sensitive:
            pooled = np.einsum("cyxyx->cyx", pooled.reshape(-1, *pooled_size, *pooled_size))
        results.append(pooled)
    return np.array(results)


def cases():
    """Each is an op's name, its float32 inputs and its attributes."""
    random = np.random.default_rng(0)
    rows = draw_rows(random, 2, 3, 70)
    shifted = rows - np.float32([0, 0, 0.2, 0.2, 0, 0])
    for options in (
        {},
        {"id_index": 0, "overlap_thresh": 0.3, "valid_thresh": 0.1},
        {"id_index": 0, "background_id": 1, "topk": 33, "valid_thresh": -1},
        {"id_index": 0, "force_suppress": True, "topk": 500},
        {"in_format": "center", "overlap_thresh": 0.7},
        {"out_format": "center", "topk": 1},
        {"in_format": "center", "out_format": "center", "valid_thresh": 2},
    ):
        yield "box_nms", [shifted], options
    yield "box_nms", [rows[0, 0, :, [2, 3, 4, 5, 0, 1, 0]].T], {"coord_start": 0, "score_index": 5, "id_index": 4}
    yield "box_nms", [rows[0, :, :, 1:]], {"coord_start": 1, "score_index": 0, "overlap_thresh": 0}

    features = random.normal(size=(2, 12, 7, 9)).astype("float32")
    yield "MultiBoxPrior", [features], {}
    yield "MultiBoxPrior", [features], {"sizes": (0.3, 0.9), "ratios": (2, 1, 0.4), "clip": True}
    yield (
        "MultiBoxPrior",
        [features],
        {"sizes": tuple(i / 20 for i in range(1, 19)), "steps": (0.1, 0.2), "offsets": (0, 1)},
    )

    anchors = draw_boxes(random, 1, 90).astype("float32")
    scores = (random.integers(0, 32, (3, 4, 90)) / 32).astype("float32")
    offsets = random.normal(size=(3, 360)).astype("float32")
    for options in (
        {},
        {"threshold": 0.75, "nms_threshold": 0.3, "nms_topk": 20},
        {"threshold": 0.9, "force_suppress": True, "nms_topk": 80},
        {"threshold": 0.5, "nms_threshold": 0, "nms_topk": 5, "clip": False, "variances": (0.3, 0.2, 0.1, 0.4)},
    ):
        yield "MultiBoxDetection", [scores, offsets, anchors], options

    labels = np.concatenate([random.integers(0, 3, (3, 6, 1)), draw_boxes(random, 3, 6)], -1).astype("float32")
    labels[0, 1:3, 1:] = labels[0, 0, 1:]
    labels[1, 2:], labels[2] = -1, -1
    logits = random.normal(size=(3, 4, 90)).astype("float32")
    for options in (
        {},
        {"negative_mining_ratio": 1.5, "negative_mining_thresh": 0.4, "overlap_threshold": 0.6, "ignore_label": -3},
        {"overlap_threshold": 0, "negative_mining_ratio": 3, "variances": (0.3, 0.2, 0.1, 0.4)},
    ):
        yield "MultiBoxTarget", [anchors, labels, logits], options

    boxes = [
        *(draw_boxes(random, 8, size=0.6) * 30 - 5),
        [3, 3, 3.5, 3.5],
        [-90.3, -70.7, 201.1, 100.4],
        [40, 40, 50, 50],
    ]
    rois = np.column_stack([random.integers(0, 2, len(boxes)), boxes]).astype("float32")
    others = np.float32([[-1, 0, 0, 9, 9], [2, 0, 0, 9, 9], [0, 9, 9, 2, 2], [1, 1, 3, 5, 7]])
    yield "ROIPooling", [features - 1, np.vstack([rois, others])], {"pooled_size": (3, 2), "spatial_scale": 0.5}
    for ratio, sensitive, aligned in itertools.product((-1, 2), (False, True), (False, True)):
        options = {"sample_ratio": ratio, "position_sensitive": sensitive, "aligned": aligned}
        yield "ROIAlign", [features, rois], {"pooled_size": (3, 2), "spatial_scale": 0.4, **options}

"""Neighbours, near-copies, strays, look-alike classes and annotators, on arrays whose answer is known."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from sklearn.neighbors import NearestNeighbors
from torch.nn.functional import interpolate

from noisyzoo.core.settings import Settings
from noisyzoo.data.photos import Photos
from noisyzoo.data.sampling import cut
from noisyzoo.data.sketches import sketches_of
from noisyzoo.scoring import neighbours as search
from noisyzoo.scoring.annotators import find_consensus
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.look_alikes import look_alike_classes
from noisyzoo.scoring.near_copies import NEIGHBOURS, group_copies
from noisyzoo.scoring.neighbours import nearest_neighbours
from noisyzoo.scoring.strays import find_strays


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def clusters(classes, spread=0.6):
    return torch.randn(int(classes.max()) + 1, 64)[classes] + spread * torch.randn(len(classes), 64)


def pictures(count):
    return interpolate(255 * torch.rand(count, 1, 6, 6), 32, mode="bicubic").clamp(0, 255)


@pytest.mark.parametrize(("exact_up_to", "recall"), [(10_000, 0.999), (0, 0.95)])
def test_neighbours_are_scikit_learns(exact_up_to, recall, monkeypatch):
    monkeypatch.setattr(search, "EXACT_UP_TO", exact_up_to)
    monkeypatch.setattr(search, "CELL_SIZE", 32)
    features = clusters(torch.arange(1500) % 20)
    expected = NearestNeighbors(n_neighbors=5, metric="cosine").fit(features.numpy()).kneighbors()[1]
    found = nearest_neighbours(features, 5)
    assert (found.indices.numpy()[:, :, None] == expected[:, None]).any(2).mean() > recall
    torch.testing.assert_close(found.similarity, torch.cosine_similarity(features[:, None], features[found.indices], 2))


def test_crops_and_bursts_are_near_copies_and_mere_look_alikes_are_not():
    features, sketches = clusters(torch.arange(300) % 5), pictures(300)
    crops = interpolate(sketches[:10, :, 5:31, 1:27], 32, mode="bilinear")
    burst = sketches[[20] * 30] + 4 * torch.randn(30, 1, 32, 32)
    sources = [*range(10), *[20] * 30, *range(30, 40)]
    spread = torch.tensor([0.3] * 10 + [0.1] * 30 + [0.45] * 10)[:, None]
    features = torch.cat([features, features[sources] + spread * torch.randn(50, 64)])
    sketches = torch.cat([sketches, crops, burst, pictures(10)])[:, 0].clamp(0, 255).byte()
    groups = group_copies(torch.stack([sketches] * 2, 1).numpy(), features, np.arange(350))
    assert (groups[300:340] == groups[sources[:40]]).all()
    assert len({*groups}) == 310


@settings(max_examples=10)
@given(angle=st.integers(0, 359), mirrored=st.booleans(), expand=st.booleans(), exposure=st.floats(0.8, 1.1))
def test_a_copy_is_found_under_any_turn_or_mirroring(angle, mirrored, expand, exposure):
    noise = np.random.default_rng(0).integers(40, 220, (60, 9, 12), np.uint8)
    photos = [Image.fromarray(each).resize((128, 96), Image.Resampling.BICUBIC) for each in noise]
    for at, photo in enumerate(photos[:3]):
        exposed = ImageEnhance.Brightness(ImageOps.mirror(photo) if mirrored else photo).enhance(exposure)
        photos.append(exposed.rotate(angle + 25 * at, Image.Resampling.BILINEAR, expand))
    groups = group_copies(np.array([*map(sketches_of, photos)]), None, np.arange(63))
    assert (groups[60:] == groups[:3]).all() and len({*groups}) == 60


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 40), st.sampled_from(["train"] * 4 + ["val", "test"])), min_size=5
    ),
    st.builds(
        Settings, seed=st.integers(0, 9), audit=st.booleans(), trial=st.booleans(), holdout=st.sampled_from([0.0, 0.3])
    ),
)
def test_no_group_is_split_by_the_cut(rows, settings):
    labels, groups, splits = (np.array(column) for column in zip(*rows, strict=True))
    splits[0] = "train"
    train, holdout, test = cut(Photos.of("abc", torch.zeros(len(rows), 1), labels, splits, groups=groups), settings)
    assert not {*groups[train]} & {*groups[holdout], *groups[test]} and "test" not in {*splits[train], *splits[holdout]}
    assert len(train) and not (settings.trial and len(test))
    if not (settings.trial or settings.holdout):
        assert {*train, *holdout, *test} >= {*np.flatnonzero(splits != "test")}


def strays_of(features, labels):
    return find_strays(features, labels, 5, torch.arange(len(labels)), nearest_neighbours(features, NEIGHBOURS))


def test_strays_are_found_even_where_they_resemble_each_other():
    labels = torch.arange(400) % 5
    features = torch.cat([clusters(labels[:380]), torch.randn(10, 64), clusters(labels[:10] * 0)])
    labels[:80] = (labels[:80] + 1) % 5  # a wrong label makes no stray
    found = strays_of(features, labels)
    assert found.likely[380:].sum() >= 18
    assert not found.likely[:380].any()
    new = torch.cat([features[100:110] + 0.2 * torch.randn(10, 64), torch.randn(10, 64)])
    marked = found.typical.strays_among(new, labels[100:120])
    assert (marked[:10].sum(), marked[10:].sum() >= 8) == (0, True)


def test_an_unusual_part_of_a_class_is_no_sure_stray():
    kinds = torch.cat([torch.arange(390) % 5, torch.full((10,), 5)])
    assert not strays_of(clusters(kinds), kinds % 5).sure.any()


def test_a_kind_of_photo_that_every_class_has_is_no_stray():
    kinds, labels = torch.arange(60) // 15, torch.arange(60) % 3
    features = clusters(kinds) + 2 * torch.randn(64) * (kinds < 3)[:, None]
    assert not strays_of(features, labels).likely.any()


def test_one_class_under_two_names_looks_alike_and_swapped_labels_do_not():
    true = torch.arange(500) % 5
    features, given_labels = clusters(torch.where(true == 4, 0, true)), true.clone()
    swapped = (torch.rand(500) < 0.3) & ((true == 1) | (true == 2))
    given_labels[swapped] = 3 - true[swapped]
    assert look_alike_classes(given_labels, true, 5, torch.arange(500), nearest_neighbours(features, 16)) == [(0, 4)]


@pytest.mark.parametrize("num_classes", [4, 30])
def test_the_consensus_beats_the_majority_and_knows_each_annotator(num_classes):
    skill, true = torch.tensor([0.95, 0.8, 0.5, 0.35, 0.3]), torch.arange(600) % num_classes
    other = (true[:, None] + torch.randint(1, num_classes, (600, 5))) % num_classes
    cast = torch.where(torch.rand(600, 5) < skill, true[:, None], other)
    votes = torch.cat([torch.cartesian_prod(torch.arange(600), torch.arange(5)), cast.view(-1, 1)], 1)
    image = (torch.eye(num_classes)[true] + torch.randn(600, num_classes)).softmax(1)
    known = torch.full((600,), -1)
    known[0] = true[0] + 1
    found = find_consensus(ClassTable(torch.arange(num_classes).expand(600, -1), image, num_classes), votes, known)
    beliefs = found.posterior.dense(slice(None))
    assert (beliefs.argmax(1) != true).sum() < 0.7 * (cast.mode(1).values != true).sum()
    assert beliefs[0, known[0]] == 1
    torch.testing.assert_close(found.reliability, (cast == true[:, None]).float().mean(0), atol=0.05, rtol=0)

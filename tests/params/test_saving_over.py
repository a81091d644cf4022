"""What a file keeps when a save replaces it."""

import os
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from ndrt import nd

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="this user cannot give a file away")


def identity_of(path):
    found = path.stat()
    return found.st_uid, found.st_gid, found.st_mode & 0o7777


def give_away(path, mode):
    nd.save(path, nd.zeros(1000))
    try:
        os.chown(path, 1234, 5678)
    except OSError:
        pytest.skip("this user is root, but there are no other users")
    path.chmod(mode)


@as_root
@pytest.mark.parametrize("name", ["x", "link"])
def test_owner_and_mode_stay_when_root_saves(tmp_path, name):
    give_away(tmp_path / "x", 0o2640)
    (tmp_path / "link").symlink_to("x")
    nd.save(tmp_path / name, nd.ones(1))
    assert identity_of(tmp_path / "x") == (1234, 5678, 0o2640)
    assert nd.load(tmp_path / "x")[0].tolist() == [1]


@as_root
@pytest.mark.parametrize("folder_mode", [0o777, 0o1777])
def test_owner_and_mode_stay_when_another_of_the_group_saves(run, folder_mode):
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "x"
        path.parent.chmod(folder_mode)
        give_away(path, 0o660)
        program = (
            f"from ndrt import nd; import os; os.setgroups([5678]); os.setuid(4321); nd.save('{path}', nd.ones(1))"
        )
        run(sys.executable, "-c", program)
        assert identity_of(path) == (1234, 5678, 0o660)
        assert nd.load(path)[0].tolist() == [1]
        assert path.stat().st_size < 100
        assert list(path.parent.iterdir()) == [path]


def test_the_access_list_and_other_attributes_stay(tmp_path):
    path, nobody = tmp_path / "x", 0xFFFFFFFF
    entries = [(0x01, 6, nobody), (0x02, 4, 1234), (0x04, 0, nobody), (0x10, 4, nobody), (0x20, 0, nobody)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    attributes = {"user.origin": b"run 7", "system.posix_acl_access": access}
    nd.save(path, nd.zeros(1))
    try:
        for name, value in attributes.items():
            os.setxattr(path, name, value)
    except OSError:
        pytest.skip("this file system has no attributes")
    nd.save(path, nd.ones(1))
    assert {name: os.getxattr(path, name) for name in attributes} == attributes


def test_a_hard_link_and_a_reader_keep_the_old_values(tmp_path):
    nd.save(tmp_path / "last", nd.zeros(1))
    (tmp_path / "best").hardlink_to(tmp_path / "last")
    reader = nd.ArrayFile(tmp_path / "last")
    nd.save(tmp_path / "last", nd.ones(1))
    assert [nd.load(source)[0].item() for source in (tmp_path / "last", tmp_path / "best", reader)] == [1, 0, 0]


def test_a_reader_is_told_if_its_file_is_rewritten_in_place(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.ones(4, np.float32))
    os.utime(path, (0, 0))
    reader = nd.ArrayFile(path)
    np.save(path, np.ones(2, np.float64))
    with pytest.raises(OSError, match="changed since it was opened"):
        reader.load(0)

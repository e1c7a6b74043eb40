from pathlib import Path

import pytest

from burstlab.formats.plan import Layout, Storage
from burstlab.machine.filesystems.base import remove_job_folder
from burstlab.machine.filesystems.mounts import Mount, mount_of
from burstlab.machine.filesystems.registry import open_backend

# Made up, in the format of proc_pid_mountinfo(5).
MOUNTINFO = r"""21 1 254:0 / / rw,relatime - ext4 /dev/vda rw
30 21 0:40 / /lus rw - autofs systemd-1 rw
31 30 0:41 /alice /lus rw,nosuid shared:7 - lustre 0@lo:/testfs rw,flock,lazystatfs
32 21 0:42 / /my\040disk rw - xfs /dev/sdb rw
"""


def test_the_mount_is_the_deepest_and_latest(tmp_path):
    (mountinfo := tmp_path / "mountinfo").write_text(MOUNTINFO)
    lustre = Mount("lustre", "0@lo:/testfs", "rw,flock,lazystatfs")
    assert mount_of(Path("/lus/scratch"), mountinfo) == lustre
    assert mount_of(Path("/lustre"), mountinfo).type == "ext4"
    assert mount_of(Path("/my disk/x"), mountinfo).type == "xfs"


@pytest.mark.parametrize("backend", ["directories", "posix"])
def test_files_are_created_exclusively_and_read_back(tmp_path, backend):
    directories = {name: str(tmp_path / name) for name in "abc" if backend == "directories"}
    opened = open_backend(Storage(backend, "x", str(tmp_path), directories), "1")
    for folder in opened.folders():
        folder.mkdir(parents=True)
    layout = Layout(("c", "a"), 4096) if directories else Layout()
    opened.create("f", layout)
    assert opened.read_layout("f", layout) == layout
    assert [target.name for target in opened.targets()] == list(directories)
    with pytest.raises(FileExistsError):
        opened.create("f", layout)
    opened.locate("f", layout).remove()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_only_job_folders_can_be_removed(tmp_path):
    with pytest.raises(ValueError, match="not a job's folder"):
        remove_job_folder(tmp_path)
    assert tmp_path.exists()

import tarfile

import pytest

from harness.base.processes import BUILD


@pytest.fixture(scope="session")
def top(tmp_path_factory):
    """The archive, unpacked."""
    (archive,) = BUILD.glob("tailrace-*.tar.gz")
    folder = tmp_path_factory.mktemp("archive") / "some place"
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return next(folder.iterdir())

import os
import tempfile

import pytest
from hypothesis import settings

from xljax.runtime.process import tune_process

# Before JAX is imported, and inherited by the commands that tests start.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _CACHE = tempfile.TemporaryDirectory(prefix="xljax-tests-")
    os.environ["XLJAX_CACHE"] = os.environ.get("XLJAX_TEST_CACHE", _CACHE.name)
# Most tests compile a step that then runs a few times. This halves the one, and slows the other.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
tune_process()

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.register_profile("thorough", max_examples=1000, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their fixtures, and so a worker. The quality floors share none, and fill the gaps."""
    for item in items:
        if item.path.stem != "test_quality":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture(scope="module")
def optimised():
    """For a file whose tests spend longer running than compiling."""
    from helpers import optimising

    with optimising(True):
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    from xljax.data.demo import write_demo

    folder = tmp_path_factory.mktemp("corpus")
    write_demo(folder, train=300, held_out=12, mono=10)
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from reference.tiny_bert import write_tiny_bert

    return write_tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    """A finished run, too short to be any good."""
    from helpers import optimising, train

    folder = tmp_path_factory.mktemp("trained")
    with optimising(False):
        train(folder, corpus)
    return folder

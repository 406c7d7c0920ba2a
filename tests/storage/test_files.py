import pytest

from capnet import CapnetError
from capnet.storage import files


def test_another_format_is_refused(tmp_path):
    with pytest.raises(CapnetError, match="not a capnet model"):
        files.unstamp("model", 1, files.stamp("checkpoint", 1, {}), tmp_path)

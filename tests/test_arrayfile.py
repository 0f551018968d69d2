import numpy as np
import pytest

from semblant.common.array_file import map_arrays, write_arrays


@pytest.mark.parametrize(
    ("valid_bytes", "corrupt_bytes", "message"),
    [
        (b"(3,), }", b"(3,(, }", "header of an array is corrupt"),
        (b"'<i8'", b"',i8'", "header of an array is corrupt"),
        (b"'<U1'", b"'<U0'", "header of an array is corrupt"),
        (b"(3,), } ", b"(-3,), }", "header of an array is corrupt"),
        (b"x\0\0\0", b"x\0\0\xff", "invalid code point"),
    ],
)
def test_corrupt_file_raises_value_error(tmp_path, valid_bytes, corrupt_bytes, message):
    path = tmp_path / "arrays"
    write_arrays(path, {"x": np.arange(3)})
    path.write_bytes(path.read_bytes().replace(valid_bytes, corrupt_bytes))
    with pytest.raises(ValueError, match=message):
        map_arrays(path)

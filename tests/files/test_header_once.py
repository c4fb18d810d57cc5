from PIL import Image

from maskconv.files.images import read_header
from maskconv.files.text import reading_once


def test_a_header_is_kept_only_while_one_item_is_read(tmp_path):
    path = str(tmp_path / "a.png")

    def size_after_saving(width):
        Image.new("L", (width, 1)).save(path)
        return read_header(path).shown_size[0]

    assert reading_once(lambda: [size_after_saving(2), size_after_saving(3)]) == [2, 2]
    assert reading_once(size_after_saving, 4) == 4
    assert [size_after_saving(5), size_after_saving(6)] == [5, 6]

"""Without an extra, its kind of file gets the command that installs it."""

import sys
from unittest import mock

from builders import SAMPLES, run

from maskconv.commands.explain import catalog
from maskconv.files.extras import require_extra


def without_the_extra():
    with mock.patch.dict("sys.modules", {"nibabel": None}):
        require_extra("volumes", "a.nii.gz", "is a NIfTI volume")


RULE_CASES = {"missing-extra": ("python -m pip install nibabel pynrrd", without_the_extra)}


def test_the_rest_works_without_the_extras():
    script = f"""
import sys
sys.modules.update(dict.fromkeys("nibabel nrrd scipy rasterio pyogrio shapely".split()))
import maskconv
from maskconv.commands.explain import catalog

assert "maskconv check" in maskconv.explain("Target 76 is out of bounds")
assert maskconv.check({str(SAMPLES / "cvat")!r}, skip=["empty-class"], report="a.html").ok
assert maskconv.convert({str(SAMPLES / "maps")!r}, "out", trainer="mmseg", tile=128, workers=1).ok
assert maskconv.convert("out/ann_dir/val", "back", stitch="out", target="geojson", workers=1).ok
print(*catalog())
"""
    result = run(sys.executable, "-c", script)
    assert result.stdout.split() == list(catalog()), result.stderr

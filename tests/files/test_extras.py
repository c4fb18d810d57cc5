"""Without an extra, its kind of file gets the command that installs it."""

from unittest import mock

from maskconv.files.extras import require_extra


def without_the_extra():
    with mock.patch.dict("sys.modules", {"nibabel": None}):
        require_extra("volumes", "a.nii.gz", "is a NIfTI volume")


RULE_CASES = {"missing-extra": ("python -m pip install nibabel pynrrd", without_the_extra)}

# Each target makes its own virtual environment, and renews it when setup.cfg changes.
PYTHON ?= python3
# The other environments are named by this prefix, and three of them are made by micromamba.
ENVS ?= .venv-
CONDA ?= micromamba
# The tests start maskconv thousands of times, and each start would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-py310 test-corpus test-trainers test-torch test-mmlab test-paddle
.PHONY: test-bonnetal test-tools test-windows bench clean

demo: .venv/ready
	.venv/bin/maskconv rgb2index samples/scenes/masks --palette samples/scenes/palette.yml \
		--images samples/scenes/photos -o out/labels --overwrite --report out/labels.html
	.venv/bin/maskconv labelme2coco samples/scenes/labelme --remap-ids -o out/coco --overwrite
	.venv/bin/maskconv convert samples/cvat --for ultralytics -o out/train --overwrite
	.venv/bin/maskconv check samples/broken --report out/broken.html; test $$? -eq 1
	@echo "Those errors are the sample's own. Open out/broken.html and out/labels.html."

PYTEST = -m pytest --numprocesses logical --maxprocesses 4

test: .venv-test/ready
	.venv-test/bin/python $(PYTEST) -m "not long" $(ARGS)

# Wide seeded searches, and installs with every dependency.
test-long: .venv-test/ready
	.venv-test/bin/python $(PYTEST) -m long $(ARGS)

# The same tests on the oldest Python that setup.cfg allows.
test-py310: $(ENVS)py310/ready
	MASKCONV_REQUIRE="labelme distributed sklearn" \
		$(ENVS)py310/bin/python $(PYTEST) -m "not long" $(ARGS)

# These two need files that cannot be in the repository, and fail without them.
test-corpus: .venv-test/ready
	@test -d "$(MASKCONV_CORPUS)" || { echo "Set MASKCONV_CORPUS to the folder of real datasets."; exit 1; }
	.venv-test/bin/python -m pytest -m corpus $(ARGS)

test-bonnetal: $(ENVS)torch/ready
	@test -d "$(MASKCONV_BONNETAL)" || { echo "Set MASKCONV_BONNETAL to a checkout of bonnetal."; exit 1; }
	MASKCONV_REQUIRE="torch torchvision" $(ENVS)torch/bin/python -m pytest \
		tests/real_trainers/test_voc_and_bonnetal.py -k test_bonnetal $(ARGS)

test-trainers: test-torch test-mmlab test-paddle

# A test skips where its trainer is missing, except in the environment that must have it.
test-torch: REQUIRE = torch torchvision ultralytics nnunetv2 transformers datasets rfdetr imagecodecs \
	monai nibabel nrrd torchgeo rasterio
test-mmlab: REQUIRE = mmengine mmcv mmseg mmdet detectron2
test-paddle: REQUIRE = paddle paddleseg ppdet

test-torch test-mmlab test-paddle: test-%: $(ENVS)%/ready
	MASKCONV_REQUIRE="$(REQUIRE)" $(ENVS)$*/bin/python -m pytest \
		tests/real_trainers $(ARGS)

# The readers of the annotation tools' exports, against those tools' own code.
test-tools: $(ENVS)tools/ready
	MASKCONV_REQUIRE="supervisely label_studio_sdk cityscapesscripts skimage" \
		$(ENVS)tools/bin/python -m pytest tests/real_tools $(ARGS)

# The cluster tests need Linux: they use /proc, and under Wine a killed Dask worker stalls the run.
test-windows: $(ENVS)windows/ready
	.ci/wine $(ENVS)windows -m pytest -m "not long" --ignore tests/runner/test_cluster.py $(ARGS)

$(ENVS)windows/ready: setup.cfg .ci/wine
	CONDA=$(CONDA) .ci/wine $(@D) setup
	touch $@

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .venv-* out build *.egg-info

.venv/ready: PACKAGES = -e .
.venv-test/ready: PACKAGES = -e ".[test]"
# A plain path, since the default import hook slows each start, and users do not have it.
.venv-bench/ready: PACKAGES = -e . --config-settings editable_mode=compat -r benchmarks/requirements.txt
.venv-bench/ready: benchmarks/requirements.txt

%/ready: setup.cfg
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@

INSTALL = $(@D)/bin/python -m pip install --quiet --disable-pip-version-check
CHECKOUT = -e . --config-settings editable_mode=compat

$(ENVS)torch/ready $(ENVS)mmlab/ready: $(ENVS)%/ready: setup.cfg .ci/%-conda.txt .ci/%-requirements.txt
	test -d $(@D)/conda-meta && verb=install || verb=create; \
		$(CONDA) $$verb --yes --quiet --prefix $(abspath $(@D)) \
		--override-channels --channel conda-forge --file .ci/$*-conda.txt
	$(INSTALL) -r .ci/$*-requirements.txt $(CHECKOUT)
	touch $@

$(ENVS)py310/ready: setup.cfg
	test -d $(@D)/conda-meta || $(CONDA) create --yes --quiet --prefix $(abspath $(@D)) \
		--override-channels --channel conda-forge python=3.10 pip
	$(INSTALL) -e ".[test]"
	touch $@

$(ENVS)paddle/ready: setup.cfg .ci/paddle-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(INSTALL) -r .ci/paddle-requirements.txt
	$(INSTALL) --no-deps paddleseg==2.8.0 paddledet==2.6.0
	$(INSTALL) $(CHECKOUT)
	touch $@

$(ENVS)tools/ready: setup.cfg .ci/tools-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(INSTALL) -r .ci/tools-requirements.txt $(CHECKOUT)
	touch $@

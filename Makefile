PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
PIP ?= $(BIN)/pip

.PHONY: demo test lanes lint docs installs

demo: .venv/.base
	$(BIN)/flockcast demo --out out

# The workers already fill the cores, so BLAS gets one thread. A file stays on one worker, which
# builds its fixtures once. A kernel that one worker has compiled reaches the others by disk cache.
test: .venv/.test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n $(WORKERS) --dist loadfile

# The alignment kernels take 16 or 32 series at a time, by the processor. This tests both.
lanes: lanes-16 lanes-32
lanes-%: .venv/.test
	FLOCKCAST_LANES=$* $(BIN)/pytest tests/similarity/test_lanes.py tests/similarity/test_warping.py

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build --strict

installs: .venv/.release
	UV=$(CURDIR)/$(BIN)/uv .ci/installs $(CASES)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install -q -e .
	touch $@

# One marker for each extra of pyproject.toml.
.venv/.%: .venv/.base
	$(PIP) install -q -e ".[$*]"
	touch $@

# Each target but gpu-check sets up .venv first. With an NVIDIA driver it gets the CuPy that suits it.
PYTHON ?= python3
BIN := .venv/bin
DRIVER := $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | grep -oE '^[0-9]+' | head -n 1)
VOLTA := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -E '^7\.[02]' | head -n 1)
CUDA := $(if $(DRIVER),$(shell [ $(DRIVER) -ge 580 ] && [ -z "$(VOLTA)" ] && echo cuda13 || echo cuda12))

.PHONY: demo test test-oldest lint docs bench gpu-check

demo: .venv/run.done
	$(BIN)/gpuspectral info
	$(BIN)/gpuspectral bisect gallery:delaunay:200000
	$(BIN)/gpuspectral partition gallery:delaunay:200000 -k 16

# With no GPU the CUDA kernels run on a simulator, which needs g++.
test: .venv/test.done
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n $(if $(CUDA),0,auto) $(ARGS)

# The same tests with each direct dependency at its lower bound, in an environment of their own.
test-oldest: .venv/run.done
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv venv -q --clear --seed --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install -q --python .venv/oldest --resolution lowest-direct -e '.[test,$(or $(CUDA),simulator)]'
	OPENBLAS_NUM_THREADS=1 .venv/oldest/bin/python -m pytest -q -n auto $(ARGS)

lint: .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual and the docstrings as a site. A warning, such as a broken link, is an error.
docs: .venv/docs.done
	$(BIN)/sphinx-build -q -W -E -c docs . site

bench: .venv/bench.done
	$(BIN)/python -m bench $(ARGS)

# For a GPU machine with no network: it installs nothing, and uses .venv only if that exists. Logs go to OUT.
gpu-check:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m bench.gpu_check $(or $(OUT),gpu-check) $(ARGS)

EXTRAS_run := $(CUDA)
EXTRAS_test := test $(or $(CUDA),simulator)
EXTRAS_lint := lint networkx plot sklearn
EXTRAS_docs := docs
EXTRAS_bench := bench $(CUDA)
comma := ,
space := $(subst ,, )

.venv/%.done: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e '.$(if $(EXTRAS_$*),[$(subst $(space),$(comma),$(strip $(EXTRAS_$*)))])'
	touch $@

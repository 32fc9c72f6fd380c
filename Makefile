PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-cluster test-vllm gpu-check docs lint

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(READY)
	mkdir -p build
	$(BIN)/venire vote examples/reviews.csv -q "What is the sentiment of the review?" \
		--options positive,negative -o build/verdicts.csv
	$(BIN)/venire ask "Should a team of five move to a four-day week?" -o build/deliberation.html

test: $(READY)
	$(BIN)/pytest -q

test-cluster: $(READY)
	VENIRE_TEST_CLUSTER=1 $(BIN)/pytest -q tests/clusters/test_isolation.py -k killed

# VLLM_PYTHON is the Python of an environment that has vLLM. Its CPU build dies on a batch of seeded requests.
test-vllm: build/vllm
	VENIRE_TEST_ENGINE=vllm VLLM_WHEEL=$$(ls build/vllm/*.whl) PYTHONPATH=serving:kernels:build/vllm/tools \
		$(VLLM_PYTHON) -m pytest -q --noconftest tests/serving/test_contract.py tests/serving/test_vllm_arguments.py \
		$$($(VLLM_PYTHON) -c 'import torch; print("" if torch.cuda.is_available() else "-knot(test_seeded_batches_repeat)")')

build/vllm: | $(READY)
	$(BIN)/pip install --quiet --target $@.part/tools pytest
	$(BIN)/pip install --quiet --no-deps --target $@.part/tools --constraint constraints.txt xgrammar
	$(BIN)/pip download --quiet --no-deps --dest $@.part vllm==0.36.0
	mv $@.part $@

# It needs only torch, Triton, transformers, numpy and pytest, so it sets nothing up. SMALL=1 runs it on the CPU.
gpu-check:
	PYTHONPATH=benchmarks:serving:kernels HF_HUB_OFFLINE=1 $(if $(SMALL),TRITON_INTERPRET=1 CUDA_VISIBLE_DEVICES=) \
		$(or $(GPU_PYTHON),$(wildcard $(BIN)/python),$(PYTHON)) -m venire_benchmarks.card $(if $(RESULT),--output $(RESULT))

docs: $(READY)
	$(BIN)/python docs/reference/generate.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

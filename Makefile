MODEL   ?= ea_ccf_attgru
BACKEND ?= vitis
DESIGN  ?= build/$(notdir $(basename $(firstword $(subst :, ,$(MODEL)))))
PYTHON  ?= python3
BIN     := .venv/bin
READY   := .venv/ready

.PHONY: setup hls sim report test lint new-user

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# ARGS passes options through: make hls ARGS="--rate 983.04e6"
hls: $(READY)
	$(BIN)/dpdforge hls "$(MODEL)" --out "$(DESIGN)" --backend $(BACKEND) $(ARGS)

sim report: $(READY)
	@test -f "$(DESIGN)/design.json" || $(MAKE) hls ARGS=
	$(BIN)/dpdforge $@ "$(DESIGN)" $(ARGS)

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadscope $(ARGS)

# Installs what is committed into a clean environment, and tries it there.
new-user:
	PYTHON=$(PYTHON) .ci/new_user

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV := .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# Without compiled files, every command would compile its sources at every start.
unexport PYTHONDONTWRITEBYTECODE

# More workers than cores, since tests of live pools spend most of their time waiting.
PARALLEL := -n 8 --dist loadgroup --no-loadscope-reorder

# docs/testing.md says what each target does and needs.
.PHONY: demo test test-vm test-power-cut test-pythons test-clock protocol test-hosts test-tls test-engines test-browser bench-scale bench-page test-clients test-containers test-fairshare fuzz simulate chaos lint docs bench

demo: $(VENV)/.installed
	kuntur run examples/pi/pi.sub
	@python examples/pi/estimate.py

test: $(VENV)/.installed-dev
	pytest $(PARALLEL)

test-hosts: $(VENV)/.installed-dev
	pytest tests_slow/hosts

test-browser: $(VENV)/.installed-dev
	pytest tests_slow/browser

test-tls: $(VENV)/.installed-dev
	_CONDOR_USE_LOCAL_SOCKETS=false pytest $(PARALLEL) --no-forkserver tests/scenarios

# A bare 3 is the newest.
PYTHONS ?= 3.11 3
SCENARIOS ?= tests/scenarios
test-pythons:
	for version in $(PYTHONS); do tests_slow/other_python $$version $(PARALLEL) $(SCENARIOS) || exit; done

test-clock: $(VENV)/.installed-dev
	library=$$(mktemp --suffix=.so) && trap 'rm "$$library"' EXIT && \
	gcc -shared -fPIC -DOFFSET=$$((400 * 86400)) -o "$$library" tests_slow/hosts/wrong_clock.c && chmod 755 "$$library" && \
	LD_PRELOAD=$$library TZ=NPT-5:45 LANG=C LC_ALL=C pytest $(PARALLEL)

test-power-cut: $(VENV)/.installed-dev
	benchmarks/vm install
	pytest -s tests_slow/power_cut

test-vm: $(VENV)/.installed-dev
	benchmarks/vm install
	tests_slow/vm/run $(TESTS)

test-clients: $(VENV)/.installed-dev
	benchmarks/htcondor install
	pytest tests_slow/clients

test-containers: $(VENV)/.installed-dev
	command -v apptainer || test -x $(VENV)/apptainer/bin/apptainer || \
		micromamba create -y -q -p $(abspath $(VENV))/apptainer -c conda-forge apptainer
	PATH=$$PATH:$(abspath $(VENV))/apptainer/bin pytest tests_slow/containers

test-fairshare: $(VENV)/.installed-dev
	pytest -s tests_slow/fairshare

FUZZ_SECONDS ?= 300
fuzz: $(VENV)/.installed-dev
	pip install -q --disable-pip-version-check 'atheris>=3.0,<4'
	python tests_slow/clients/fuzz.py -max_total_time=$(FUZZ_SECONDS)

test-engines: $(VENV)/.installed-dev
	pip install -q --disable-pip-version-check -c constraints.txt -e '.[engines]'
	benchmarks/slurm install
	benchmarks/htcondor install
	benchmarks/slurm run pytest tests_slow/engines/test_slurm.py tests_slow/engines/test_annex.py
	pytest tests_slow/engines/test_htcondor.py
	benchmarks/slurm run python benchmarks/slurm_array.py

SEEDS ?= 10000
simulate: $(VENV)/.installed
	PYTHONPATH=tests python -m simulation --seeds $(SEEDS)

chaos: $(VENV)/.installed
	PYTHONPATH=tests_slow python -m chaos $(CHAOS)

lint: $(VENV)/.installed-dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports

docs: $(VENV)/.installed
	python docs/generate.py

protocol: $(VENV)/.installed-dev
	python tests/wire/test_protocol.py

bench: $(VENV)/.installed
	python benchmarks/compare.py $(WORKLOADS)

bench-scale: $(VENV)/.installed
	for name in big_queue long_history large_pool many_machines long_run; do \
		python benchmarks/scale/$$name.py $(SIZES) || exit; done
	python benchmarks/big_dag.py

bench-page: $(VENV)/.installed
	PYTHONPATH=tests:tests/scenarios python benchmarks/page.py $(JOBS)

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@# Else each of the workers would compile every file.
	$(VENV)/bin/python -m compileall -q -j 0 src & $(VENV)/bin/pytest --collect-only -q >/dev/null; wait
	@touch $@ $(VENV)/.installed

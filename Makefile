PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
RELEASE ?= f307a2a
FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 600
NATIVE := $(shell find csrc -name '*.[ch]pp')
# Sanitizers must be loaded before Python is, and they look for the C++ library as they start.
SANITIZER_LIBRARIES = $(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)

.PHONY: build demo test golden test-full oracles bench lint tidy format sanitize races fuzz fuzzers clean

# From inside the folder, so that its pycontext.toml gives the prices.
demo: build
	cd examples && pycontext analyze support_agent.jsonl

test: $(VENV)/.test
	$(BIN)/pytest -m "not full"

# Starts from nothing, so that the files of removed tests go too.
golden: $(VENV)/.test
	rm -rf tests/golden/expected
	$(BIN)/pytest tests/golden --refresh-golden

test-full: $(VENV)/.test $(VENV)/.full build/trl
	$(BIN)/pytest -m full

oracles: build build/oracles/.ready
	$(if $(shell command -v llama-server),,$(MAKE) build/llama.cpp)
	PATH="$$PATH:$(abspath build/llama.cpp/bin)" build/oracles/bin/pytest tests/oracles -W ignore \
		--core build/native

bench: $(VENV)/.bench build/$(RELEASE)/.ready
	$(BIN)/pytest bench --release=build/$(RELEASE)/bin/python $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pybind11-stubgen --exit-code --output-dir . pycontext._core
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE) tests/fuzz/*.cpp

# A strict build's -Werror is meant for its own compiler, whose flags Clang may not know.
tidy: $(VENV)/.lint
	find csrc -name '*.cpp' | xargs -n 1 -P $$(getconf _NPROCESSORS_ONLN) \
		$(BIN)/clang-tidy --quiet -p build/native --extra-arg=-Wno-error
	$(CXX) -std=c++20 -fsyntax-only -Icsrc tests/fuzz/log_fuzzer.cpp

format: $(VENV)/.lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(NATIVE) tests/fuzz/*.cpp

# Left out: tests of Python alone, and those of memory use, which the sanitizers change.
sanitize: $(VENV)/.test
	$(PIP) install --no-build-isolation --no-deps --upgrade --target build/sanitized . \
		-C build-dir=build/sanitize -C cmake.build-type=Debug -C install.strip=false \
		-C cmake.define.PYCONTEXT_SANITIZE=address,undefined
	LD_PRELOAD="$(SANITIZER_LIBRARIES)" ASAN_OPTIONS=detect_leaks=0 \
		$(BIN)/pytest -m "not full" --capture=sys --core build/sanitized/pycontext \
		--ignore tests/test_cli.py --ignore tests/test_page.py --ignore tests/lint \
		--ignore tests/probes --ignore tests/clients \
		--ignore tests/released --ignore tests/test_packaging.py \
		-k "not outgrows_the_budget"

races: $(VENV)/.test
	$(PIP) install --no-build-isolation --no-deps --upgrade --target build/raced . \
		-C build-dir=build/races -C cmake.build-type=Debug -C install.strip=false \
		-C cmake.define.PYCONTEXT_SANITIZE=thread
	LD_PRELOAD="$(shell $(CXX) -print-file-name=libtsan.so)" \
		TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1" \
		$(BIN)/pytest -m "not full" --capture=sys --core build/raced/pycontext tests/test_threads.py

fuzz: fuzz-log fuzz-template

fuzz-%: fuzzers
	cd build/fuzz && ./$*_fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		-max_len=4096 -len_control=0 $*

fuzzers: $(VENV)/.test
	cmake -S . -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) -DPYCONTEXT_FUZZ=ON \
		-DPYCONTEXT_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build/fuzz
	mkdir -p build/fuzz/template
	$(BIN)/python -m tests.fuzz.seeds build/fuzz/log

clean:
	rm -rf $(VENV) build

# An editable install compiles nothing, and a commit hook should not start by doing so.
build: $(VENV)/.built
	@$(BIN)/python -m compileall -q pycontext

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --upgrade pip
	$(PIP) install scikit-build-core pybind11 cmake ninja
	touch $@

export PATH := $(abspath $(BIN)):$(PATH)
INSTALL = $(PIP) install --no-build-isolation -C build-dir=build/native $(BUILD_FLAGS) --editable

$(VENV)/.built: $(VENV)/.tools pyproject.toml CMakeLists.txt $(NATIVE)
	$(INSTALL) .
	touch $@

# The version that the tests and benchmarks use. It goes in first, so that pip picks no other.
$(VENV)/.bench $(VENV)/.full: $(VENV)/.torch
$(VENV)/.torch: | $(VENV)/.tools
	$(PIP) install torch==2.13.0
	touch $@

$(VENV)/.test $(VENV)/.bench $(VENV)/.full $(VENV)/.lint: $(VENV)/.%: pyproject.toml | build
	$(INSTALL) '.[$*]'
	touch $@

# Only its chat templates are wanted, as a corpus to test rendering on.
build/trl: | $(VENV)/.tools
	$(PIP) install --no-deps --target $@ trl==1.21.0

build/$(RELEASE)/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet git+file://$(CURDIR)@$(RELEASE)
	touch $@

build/oracles/.ready: tests/oracles/requirements.txt tests/oracles/engines.txt
	$(PYTHON) -m venv build/oracles
	build/oracles/bin/pip install --quiet -r tests/oracles/requirements.txt
	build/oracles/bin/pip install --quiet --no-deps -r tests/oracles/engines.txt
	touch $@

build/llama.cpp:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge 'llama.cpp=*=cpu*'

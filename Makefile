# The environment and the caches live outside the checkout, so that every clone shares them.
export TAILRACE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tailrace
export TAILRACE_ENV ?= $(TAILRACE_CACHE)/env
export PATH := $(TAILRACE_ENV)/bin:$(PATH)
export CCACHE_DIR ?= $(TAILRACE_CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

# One of the presets in CMakePresets.json.
PRESET ?= release
JOBS ?= $(shell nproc)
BUILD := build$(if $(filter-out release,$(PRESET)),/$(PRESET))
export TAILRACE_BUILD := $(CURDIR)/$(BUILD)

.PHONY: program build configure environment servers test lint format clean

program: configure
	cmake --build $(BUILD) -j $(JOBS) --target tailrace_program

# Everything, or only TARGETS.
build: configure
	cmake --build $(BUILD) -j $(JOBS) $(if $(TARGETS),--target $(TARGETS))

environment:
	@tools/setup $(TAILRACE_ENV)

servers: environment
	@tools/setup-servers $(TAILRACE_ENV)

configure: environment
	@cmake --preset $(PRESET) --log-level=WARNING >/dev/null

test: build servers
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	pytest -n 4 --dist worksteal tests/system

# The whole checkout, or only FILES.
lint: configure
	@python tools/lint.py --build $(BUILD) --cache $(TAILRACE_CACHE) --jobs $(JOBS) $(FILES)

format: environment
	@git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format -i
	@ruff check --quiet --fix-only && ruff format --quiet

clean:
	rm -rf build

# The environment and the caches live outside the checkout, so that every clone shares them.
export TAILRACE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tailrace
export TAILRACE_ENV ?= $(TAILRACE_CACHE)/env
export TAILRACE_JAVA ?= $(TAILRACE_CACHE)/java
export TAILRACE_AARCH64 ?= $(TAILRACE_CACHE)/aarch64
export TAILRACE_AWS_SDK ?= $(TAILRACE_CACHE)/aws-sdk
export PATH := $(TAILRACE_ENV)/bin:$(PATH)
export CCACHE_DIR ?= $(TAILRACE_CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

# One of the presets in CMakePresets.json.
PRESET ?= release
JOBS ?= $(shell nproc)
BUILD := build$(if $(filter-out release,$(PRESET)),/$(PRESET))
export TAILRACE_BUILD := $(CURDIR)/$(BUILD)
export TSAN_OPTIONS ?= suppressions=$(CURDIR)/tests/tsan.supp

.PHONY: program build configure environment servers test test-python demo run-demo playground
.PHONY: java peers adapter cassandra interop bench bench-alone soak replay scale fuzz lint format clean
.PHONY: docs library install package wheel shipped test-install test-aarch64

program: configure
	cmake --build $(BUILD) -j $(JOBS) --target tailrace_program

# Everything, or only TARGETS.
build: configure
	cmake --build $(BUILD) -j $(JOBS) $(if $(TARGETS),--target $(TARGETS))

environment:
	@tools/setup $(TAILRACE_ENV)
	$(if $(filter demo,$(PRESET)),,@tools/setup $(TAILRACE_ENV) tests/environment.yml)
	$(if $(filter aarch64,$(PRESET)),@tools/setup-aarch64 $(TAILRACE_AARCH64))

servers: environment
	@tools/setup-servers $(TAILRACE_ENV) demo
	$(if $(filter demo,$(PRESET)),,@tools/setup-servers $(TAILRACE_ENV) tests)

configure: environment
	@cmake --preset $(PRESET) --log-level=WARNING >/dev/null

test: build servers
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error
	pytest -n 4 --dist worksteal tests/system
	@$(MAKE) --no-print-directory test-python

# A sanitizer's runtime has to be loaded before Python, and the C++ runtime with it. Python frees little at its exit.
SANITIZER := $(filter asan tsan,$(PRESET))
PRELOAD := LD_PRELOAD="$(TAILRACE_ENV)/lib/lib$(SANITIZER).so $(TAILRACE_ENV)/lib/libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0
test-python: shipped servers
	$(if $(SANITIZER),$(PRELOAD)) pytest -n 4 --dist worksteal tests/python

# On a new checkout, the demo fetches no test tool and does not wait for the optimiser.
demo:
	@$(MAKE) --no-print-directory run-demo PRESET=$(if $(wildcard $(BUILD)/bin/tailrace),$(PRESET),demo)

run-demo: program servers
	@PYTHONPATH=tests python -u tools/demo.py

playground: program servers
	@PYTHONPATH=tests python tools/playground.py

library:
	@$(MAKE) --no-print-directory build TARGETS=tailrace_library

# What is shipped. With PRESET=aarch64, these three cross-compile.
PACKAGE := PYTHONPATH=tools python -m package $(BUILD)
PREFIX ?= /usr/local
install: shipped
	@$(PACKAGE) install $(PREFIX)

package: shipped
	@$(PACKAGE) archive
	@$(PACKAGE) npm

DIST ?= dist
wheel: shipped
	@$(PACKAGE) wheel "$(DIST)"

shipped:
	@$(MAKE) --no-print-directory build TARGETS=tailrace_shipped

# Each package, as a user without this environment gets it. FetchContent and pip take the commit that is checked out.
test-install: package wheel servers
	@tools/setup $(TAILRACE_AWS_SDK) tests/install/aws_sdk/environment.yml
	pytest -n $(JOBS) --dist worksteal tests/install

# The unit tests, and a fleet of the packages, under qemu.
test-aarch64: servers
	@$(MAKE) --no-print-directory build package wheel PRESET=aarch64
	@echo "Skipping 1 test that qemu cannot run: it starts no Arm program."
	ctest --test-dir build/aarch64 -j $(JOBS) --output-on-failure --no-tests=error --label-regex unit \
	  --exclude-regex 'ExitGuardDeathTest'
	pytest tests/aarch64

# The pages that the program writes, and the type of the settings in Python.
docs: shipped
	$(BUILD)/bin/tailrace settings >docs/settings.md
	$(BUILD)/bin/tailrace permissions >docs/permissions.md
	python tools/reference.py $(BUILD)/bin/tailrace >docs/command-reference.md
	PYTHONPATH=$(BUILD)/python python tools/python_keywords.py >$(BUILD)/keywords.py
	mv $(BUILD)/keywords.py python/tailrace/_keywords.py

# conda-forge's Java has its own list of certificate authorities, which lacks any that were added to this machine.
SYSTEM_TRUST := $(firstword $(wildcard /etc/ssl/certs/java/cacerts /etc/pki/java/cacerts))
MAVEN = JAVA_HOME=$(TAILRACE_JAVA)/lib/jvm MAVEN_OPTS="$(SYSTEM_TRUST:%=-Djavax.net.ssl.trustStore=%) $(MAVEN_OPTS)" \
  $(TAILRACE_JAVA)/bin/mvn --batch-mode --quiet
# The versions of Java KCL to build the peer with. A test that needs another is skipped.
KCL ?= 3.5.1 3.4.2 2.7.2
java:
	@tools/setup $(TAILRACE_JAVA) tests/interop/environment.yml

peers: adapter
	for version in $(KCL); do \
	  $(MAVEN) --file tests/interop/java/pom.xml -Dkcl.version=$$version \
	  -Dpeer.directory=$(TAILRACE_BUILD)/java-peer/$${version%.*} dependency:build-classpath compile || exit; \
	done
	$(MAVEN) --file tests/interop/daemon/pom.xml -Dmdep.outputFile=$(TAILRACE_BUILD)/java-daemon.classpath \
	  dependency:build-classpath

# A worker of AWS's Java adapter for DynamoDB Streams.
adapter: java
	$(MAVEN) --file tests/interop/adapter/pom.xml -Dpeer.directory=$(TAILRACE_BUILD)/java-peer/adapter \
	  dependency:build-classpath compile

cassandra: java
	@$(MAKE) --no-print-directory build TARGETS="tailrace_program feed_sink example_land_in_keyspaces"
	$(MAVEN) --file tests/interop/cassandra/pom.xml -Dmdep.outputFile=$(TAILRACE_BUILD)/cassandra.classpath \
	  dependency:build-classpath

# Every test, or only those whose names match the pytest expression TESTS. TESTS=cassandra needs no Java KCL, and runs
# on one server.
ONLY_CASSANDRA := $(if $(filter-out cassandra,$(TESTS)),,$(TESTS))
interop: program servers cassandra $(if $(ONLY_CASSANDRA),,peers)
	pytest $(if $(ONLY_CASSANDRA),,-n $(JOBS) --dist worksteal) tests/interop -k "$(TESTS)"

# The comparison with Java KCL and the other peers. BENCH takes the flags of bench/compare.py, such as --short.
bench: wheel servers
	@tools/setup $(TAILRACE_ENV) bench/environment.yml
	@$(MAKE) --no-print-directory build peers TARGETS="bench_reader bench_floor bench_writer" KCL=3.5.1
	$(MAVEN) --file tests/interop/java/pom.xml -Dkcl.version=3.5.1 -Dpeer.source=$(CURDIR)/bench/readers/java \
	  -Dpeer.directory=$(TAILRACE_BUILD)/java-peer/bench dependency:build-classpath compile
	$(MAVEN) --file bench/writers/java/pom.xml -Dpeer.directory=$(TAILRACE_BUILD)/java-peer/kpl \
	  dependency:build-classpath compile
	$(MAVEN) --file tests/interop/adapter/pom.xml -Dpeer.source=$(CURDIR)/bench/readers/adapter \
	  -Dpeer.directory=$(TAILRACE_BUILD)/java-peer/bench-adapter dependency:build-classpath compile
	@PYTHONPATH=tests python bench/compare.py $(BENCH)

# Tailrace by itself: failover and memory, the write limit, large items, a large account, and the key advisor.
bench-alone: program servers
	@PYTHONPATH=tests python bench/recovery.py
	@PYTHONPATH=tests python bench/write_limit.py
	@PYTHONPATH=tests python bench/large_items.py
	@$(MAKE) --no-print-directory build TARGETS=tailrace_python
	@PYTHONPATH=tests python bench/query.py
	@PYTHONPATH=tests python bench/account.py
	@python bench/keys.py --program $(BUILD)/bin/tailrace

SEEDS ?= 1000
SEED ?= 1
FAULT_SECONDS ?= 300
# Simulated fleets under faults: SEEDS of them, from SEED on.
soak:
	@$(MAKE) --no-print-directory build TARGETS=soak
	$(BUILD)/bin/soak --first $(SEED) --seeds $(SEEDS) --seconds $(FAULT_SECONDS)

replay:
	@$(MAKE) --no-print-directory build TARGETS=soak >&2
	@$(BUILD)/bin/soak --first $(SEED) --seconds $(FAULT_SECONDS) --trace

scale:
	@$(MAKE) --no-print-directory build TARGETS=scale
	$(BUILD)/bin/scale

FUZZ_SECONDS ?= 60
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.cpp)))
# Each of FUZZERS in turn. What they have learnt, and any input that fails, stays in build/fuzz/corpus.
fuzz:
	@$(MAKE) --no-print-directory build PRESET=fuzz TARGETS="$(FUZZERS:%=fuzz_%)"
	@set -e; for name in $(FUZZERS); do \
	  echo "fuzzing $$name"; mkdir -p build/fuzz/corpus/$$name; \
	  build/fuzz/bin/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_funcs=0 \
	    -print_final_stats=1 -artifact_prefix=build/fuzz/corpus/$$name- build/fuzz/corpus/$$name; \
	done

# The whole checkout, or only FILES.
lint:
	@$(MAKE) --no-print-directory configure PRESET=lint
	@python tools/lint.py --build build/lint --cache $(TAILRACE_CACHE) --jobs $(JOBS) $(FILES)

format: environment
	@git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format -i
	@ruff check --quiet --fix-only && ruff format --quiet

clean:
	rm -rf build dist

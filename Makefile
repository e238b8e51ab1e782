# Each target installs the packages that it lacks, then calls CMake.
BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
# The tests of sites mostly sleep, so more of them than there are cores can run side by side.
SITE_JOBS ?= 4

# Where compilers and libraries come from: debian, conda (conda-forge, which needs no root) or own (what the host has).
conda = $(abspath $(BUILD))/conda
ifndef TOOLS
  TOOLS := $(shell test ! -d $(conda) && config/install-packages --possible && echo debian || echo conda)
endif
ifeq ($(TOOLS),conda)
  packages = config/install-conda-packages $(conda) build $(COMPILER)
  tools = $(conda)/bin/
  toolchain = --toolchain $(CURDIR)/cmake/Conda.cmake
else ifeq ($(TOOLS),debian)
  packages = config/install-packages build
else
  packages = :
endif

version = $(shell sed -n 's/^project.tutti VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
tarball = $(BUILD)/tutti-$(version)-linux-$(shell uname -m).tar.gz
configure = $(tools)cmake -S . -G Ninja --log-level=WARNING $(toolchain) $(CMAKE_FLAGS) -B
compile = $(tools)cmake --build
ctest = $(tools)ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir
site_tests = $(ctest) $(BUILD) --parallel $(SITE_JOBS) --label-regex '^(production|slurm)_test$$'
without_long_suites = --label-exclude '^(production|differential|tarball|failover|conformance|pbs|kubernetes)_test$$'
sources = $(shell find core agent broker client config tests -name '*.[ch]pp')
scripts = $(shell grep -rlE '^.!.*\b(ba)?sh\b' .ci config tests)
python = $(shell find agent config -name '*.py')
page = broker/web/page

# The tools for Python and JavaScript are conda-forge's on every host, since Debian lacks some.
web_tools = $(abspath $(BUILD))/web-tools
with_web_tools = CONDA_PREFIX=$(web_tools) PATH=$(web_tools)/bin:$$PATH PYTHONDONTWRITEBYTECODE=1
oidc_issuer = oauth2-mock-server@8.2.3
biome = $(with_web_tools) biome check --config-path config/biome.json $(page) tests/http/issuer.js

kubernetes_tools = $(abspath $(BUILD))/kubernetes-tools
with_kubernetes = PATH=$$PATH:$(kubernetes_tools)/bin

.PHONY: kubernetes-programs demo-kubernetes test-kubernetes test-kubernetes-quick test-pbs test-conformance
.PHONY: all demo demo-slurm test test-scheduler test-standalone site-programs test-sites test-sites-quick test-scripts \
	test-failover test-http test-clone test-tarball test-compilers sanitize sanitize-daemons sanitize-threads bench lint format \
	install package tarball wheel clean

all:
	@$(packages)
	$(configure) $(BUILD) -DTUTTI_TESTS=OFF
	$(compile) $(BUILD) -j $(JOBS)

demo: all
	$(BUILD)/bin/tutti demo

demo-slurm:
	@$(packages) test peers mpi
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS) --target slurm_demo
	$(BUILD)/tests/bin/slurm_demo

kubernetes-programs:
	@$(packages) test peers kubernetes
	@config/install-conda-packages $(kubernetes_tools) kubernetes
	$(configure) $(BUILD) -DTUTTI_TESTS=ON

demo-kubernetes: kubernetes-programs
	$(compile) $(BUILD) -j $(JOBS) --target kubernetes_demo
	$(with_kubernetes) $(BUILD)/tests/bin/kubernetes_demo

test:
	@$(packages) test peers
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS)
	@$(ctest) $(BUILD) $(without_long_suites)

test-scheduler:
	@$(packages) test peers
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS) --target jobs_test scheduler_test engine_test simulate
	@$(ctest) $(BUILD) --label-regex '^(jobs_test|scheduler_test|engine_test|simulate)$$'

test-standalone:
	@$(packages) test peers mpi bench
	$(configure) $(BUILD)-standalone -DCMAKE_BUILD_TYPE=Debug -DTUTTI_WERROR=ON -DTUTTI_BENCHMARKS=ON \
		-DCMAKE_UNITY_BUILD=OFF -DCMAKE_VERIFY_INTERFACE_HEADER_SETS=ON
	$(compile) $(BUILD)-standalone -j $(JOBS) --target all all_verify_interface_header_sets

site-programs:
	@$(packages) test peers accounting
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS) --target production_test slurm_test

test-sites: site-programs
	@$(packages) debian-13
	$(site_tests)
	tests/sites/in-debian-13 $(BUILD) $(site_tests) --exclude-regex '^Flux' || [ $$? = 77 ]

test-sites-quick: site-programs
	$(site_tests) --tests-regex '^(Slurm(Refusal|Accounts|Doctor|MissedStart|Granted|Placeholders)|SeparateSites)\.'

test-kubernetes: kubernetes-programs
	$(compile) $(BUILD) -j $(JOBS) --target kubernetes_test
	$(with_kubernetes) $(ctest) $(BUILD) --label-regex '^kubernetes_test$$' $(ONLY)

test-kubernetes-quick:
	$(MAKE) test-kubernetes ONLY='--tests-regex ^KubernetesQuick'

test-pbs: kubernetes-programs
	@$(packages) mpi-launcher
	$(compile) $(BUILD) -j $(JOBS) --target pbs_test
	$(with_kubernetes) $(ctest) $(BUILD) --parallel $(SITE_JOBS) --label-regex '^pbs_test$$'

test-conformance: kubernetes-programs
	@$(packages) accounting
	$(compile) $(BUILD) -j $(JOBS) --target conformance_test
	$(with_kubernetes) $(ctest) $(BUILD) --parallel $(SITE_JOBS) --label-regex '^conformance_test$$'

test-scripts:
	@$(packages) test peers
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS) --target differential_test
	$(BUILD)/tests/bin/differential_test

test-failover:
	@$(packages) test peers
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS) --target failover_test
	$(BUILD)/tests/bin/failover_test

test-http:
	@$(packages) test peers workflows
	@config/install-conda-packages $(web_tools) wheel web-test
	$(with_web_tools) npm install --silent --no-save --prefix $(web_tools)/issuer $(oidc_issuer)
	$(configure) $(BUILD)
	$(compile) $(BUILD) -j $(JOBS) --target tutti tutti-broker tutti-agent tutti-shepherd
	$(with_web_tools) NODE_PATH=$(web_tools)/issuer/node_modules TUTTI_BIN=$(abspath $(BUILD))/bin \
		pytest -q -rs -p no:cacheprovider tests/http

test-clone:
	@$(packages) test peers
	tests/install/from-clone $(CURDIR) || [ $$? = 77 ]

test-tarball: tarball
	@$(packages) test peers accounting old-root
	tests/install/from-tarball $(CURDIR) $(abspath $(tarball)) $(abspath $(BUILD))/tarball/conda || [ $$? = 77 ]
	$(configure) $(BUILD) -DTUTTI_TESTS=ON
	$(compile) $(BUILD) -j $(JOBS) --target tarball_test
	$(ctest) $(BUILD) --label-regex tarball_test

# The newest GCC, Clang and libraries that conda-forge has.
test-compilers:
	for compiler in gcc clang; do \
		$(MAKE) test BUILD=$(BUILD)/$$compiler TOOLS=conda COMPILER=$$compiler \
			CMAKE_FLAGS='-DCMAKE_BUILD_TYPE=Debug -DTUTTI_WERROR=ON' || exit; \
	done

# $(call sanitized,FOLDER,SANITIZERS,TARGET,TESTS)
define sanitized
	@$(packages) test peers
	$(configure) $(1) -DCMAKE_BUILD_TYPE=Debug -DTUTTI_TESTS=ON -DTUTTI_SANITIZE=$(2)
	$(compile) $(1) -j $(JOBS) --target $(3)
	tests/sanitizers/run $(1) $(ctest) $(1) $(4)
endef

address_and_undefined = address,undefined
daemon_tests = system_test standby_test

sanitize:
	$(call sanitized,$(BUILD)-sanitize,$(address_and_undefined),all,$(without_long_suites))

sanitize-daemons:
	$(call sanitized,$(BUILD)-sanitize,$(address_and_undefined),$(daemon_tests),--label-regex '^(system|standby)_test$$')

sanitize-threads:
	$(call sanitized,$(BUILD)-threads,thread,$(daemon_tests),--label-regex '^(system|standby)_test$$')

bench:
	@$(packages) test peers bench
	$(configure) $(BUILD)-bench -DTUTTI_BENCHMARKS=ON
	$(compile) $(BUILD)-bench -j $(JOBS) --target bench

lint:
	@$(packages) test peers mpi bench fuzz lint
	@clang-format-19 --dry-run --Werror $(sources)
	shellcheck --external-sources --check-sourced $(scripts)
	flake8 --config config/python-lint.cfg $(python) client/python tests/http
	mypy --config-file config/python-lint.cfg --cache-dir /dev/null $(python)
	@config/install-conda-packages $(web_tools) web-lint
	$(with_web_tools) mypy --config-file config/python-lint.cfg --cache-dir /dev/null --no-warn-unused-configs \
		client/python/tutti client/python/psij-descriptors/*.py
	$(biome)
	$(with_web_tools) tsc --project $(page)
	$(configure) $(BUILD)-lint -DCMAKE_CXX_COMPILER=clang++-19 -DTUTTI_BENCHMARKS=ON -DTUTTI_FUZZERS=ON
	run-clang-tidy-19 -quiet -j $(JOBS) -p $(BUILD)-lint

format:
	@$(packages) lint
	@clang-format-19 -i $(sources)
	@config/install-conda-packages $(web_tools) web-lint
	$(biome) --write

install: all
	$(tools)cmake --install $(BUILD)

package: all
	@$(packages) package
	cd $(BUILD) && cpack

tarball:
	$(MAKE) all BUILD=$(BUILD)/tarball TOOLS=conda
	cd $(BUILD)/tarball && conda/bin/cpack
	mv $(BUILD)/tarball/$(notdir $(tarball)) $(tarball)

# The wheel is built from a copy, since setuptools leaves files beside its source.
wheel:
	@config/install-conda-packages $(web_tools) wheel
	rm -rf $(BUILD)/wheel && cp -R client/python $(BUILD)/wheel
	$(with_web_tools) python -m build --wheel --no-isolation --outdir $(BUILD) $(BUILD)/wheel

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-threads $(BUILD)-bench $(BUILD)-lint $(BUILD)-standalone

# SPDX-License-Identifier: GPL-2.0
# The commands for people. Kbuild holds what the kernel's build system reads.

# Kernel headers for "make modules"
KDIR ?= /lib/modules/$(shell uname -r)/build
# Test suites, kernels and CM (ours or stock) for the targets that boot guests
T ?=
K ?=
CM ?= ours

PYTHON := PYTHONPATH=$(CURDIR)/tools PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3
NEED := tools/vm/install-packages
GUEST := $(PYTHON) -m vm --kernel '$(or $(K),6.12)' --cm '$(CM)'

.PHONY: modules demo test shell bench lint docs clean help

modules:
	@test -d '$(KDIR)' || { echo 'No kernel headers in $(KDIR).' \
		'Set KDIR, or see "make help".' >&2; exit 1; }
	$(MAKE) -C '$(KDIR)' M='$(CURDIR)' modules
	scripts/check-crcs '$(KDIR)/Module.symvers' Module.symvers

demo:
	@$(NEED) vm
	@$(GUEST) --build tools/samples /src/tools/vm/guest/demo

test:
	@$(NEED) vm test
	@$(PYTHON) tools/testing/selftests/ib_cm/run.py \
		--suites '$(T)' --kernels '$(K)' --cm '$(CM)'

shell:
	@$(NEED) vm
	@$(GUEST) --build tools/samples

bench:
	@$(NEED) vm
	@mkdir -p build
	@$(PYTHON) -m bench --kernels '$(K)' --cases '$(CASES)' \
		--json build/bench.json --chart build/bench.svg

lint:
	@$(NEED) vm lint
	@$(PYTHON) scripts/lint.py

docs:
	@$(NEED) vm
	@$(PYTHON) tools/testing/selftests/ib_cm/scenarios.py --write-docs

clean:
	rm -rf build .mypy_cache Module.symvers modules.order .*.cmd
	find drivers \( -name '*.o' -o -name '*.ko' -o -name '*.mod' \
		-o -name '*.mod.c' -o -name '.*.cmd' \) -delete

help:
	@echo 'make demo     show rping, NVMe-oF and an InfiniBand failover in a guest'
	@echo 'make test     run the tests; narrow with T=<suite> K=<6.1|6.12|debug>'
	@echo 'make shell    get a shell in a guest with everything loaded'
	@echo 'make bench    compare with the stock ib_cm; narrow with CASES= K='
	@echo 'make lint     run the linters and type checkers'
	@echo 'make docs     regenerate Documentation/state-table.md'
	@echo 'make modules  build the modules against KDIR (default: running kernel)'
	@echo 'make clean    remove build products; the cache stays'

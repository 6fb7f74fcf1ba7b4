# SPDX-License-Identifier: GPL-2.0
# The commands for people. Kbuild holds what the kernel's build system reads.

# The kernel for "make install", and the headers for "make modules"
RELEASE ?= $(shell uname -r)
KDIR ?= /lib/modules/$(RELEASE)/build
# The headers of a vendor's RDMA stack, for "make modules"
OFED ?= $(if $(filter /lib/modules/%,$(KDIR)),$(shell packaging/host/find-ofed '$(RELEASE)'))
# Test suites, kernels and CM (ours or stock) for the targets that boot guests
T ?=
K ?=
CM ?= ours

PYTHON := PYTHONPATH=$(CURDIR)/tools PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3
NEED := tools/vm/install-packages
GUEST := $(PYTHON) -m vm --kernel '$(or $(K),6.12)' --cm '$(CM)' \
	--build tools/samples --build tools/ibcm

.PHONY: modules deb rpm install uninstall demo test soak coverage shell bench lint docs clean help

modules:
	@test -d '$(KDIR)' || { echo 'No kernel headers in $(KDIR).' \
		'Set KDIR, or see "make help".' >&2; exit 1; }
	$(MAKE) -C '$(KDIR)' M='$(CURDIR)' OFED='$(OFED)' modules
	scripts/check-crcs '$(or $(OFED),$(KDIR))/Module.symvers' Module.symvers

deb:
	@$(NEED) tool deb
	@packaging/make-debs build/deb

rpm:
	@[ ! -e /etc/debian_version ] || $(NEED) tool rpm
	@packaging/make-rpms build/rpm

install:
	@packaging/install '$(RELEASE)'

uninstall:
	@packaging/install --remove

demo:
	@$(NEED) vm tool
	@$(GUEST) /src/tools/vm/guest/demo

test:
	@$(NEED) vm tool deb rpm test
	@$(PYTHON) tools/testing/selftests/ib_cm/run.py \
		--suites '$(T)' --kernels '$(K)' --cm '$(CM)'

# make passes SEEDS and ONLY on to the differential suite in the environment.
soak: export SOAK := 1
soak: test

coverage:
	@$(NEED) vm tool test
	@$(PYTHON) tools/testing/selftests/ib_cm/coverage.py

shell:
	@$(NEED) vm tool
	@$(GUEST)

bench:
	@$(NEED) vm
	@mkdir -p build
	@$(PYTHON) -m bench --kernels '$(K)' --cases '$(CASES)' \
		--json build/bench.json --chart build/bench.svg

lint:
	@$(NEED) vm tool lint
	@$(PYTHON) scripts/lint.py

docs:
	@$(NEED) vm
	@$(PYTHON) tools/testing/selftests/ib_cm/scenarios.py --write-docs

clean:
	rm -rf build .mypy_cache Module.symvers modules.order built-for .*.cmd
	$(MAKE) -s -C tools/ibcm clean
	$(MAKE) -s -C tools/proxy clean
	find drivers \( -name '*.o' -o -name '*.ko' -o -name '*.mod' \
		-o -name '*.mod.c' -o -name '.*.cmd' \) -delete

help:
	@echo 'make demo       show rping, NVMe-oF, ibcm and a failover in a guest'
	@echo 'make deb        build the packages of the module, ibcm and the proxy, in build/deb'
	@echo 'make rpm        build the same as RPMs, in build/rpm'
	@echo 'make install    install without packages, for RELEASE (default: running kernel)'
	@echo 'make uninstall  undo that, for all kernels'
	@echo 'make test       run the tests; narrow with T=<suite> K=<5.10|6.1|6.12|7.3|arm64|debug|all>'
	@echo 'make soak       simulate, fuzz, attack and race at length; narrow with T= K='
	@echo '                for T=differential, choose with SEEDS=<first>-<last> or ONLY=<name>'
	@echo 'make coverage   measure what the tests reach'
	@echo 'make shell      get a shell in a guest with everything loaded'
	@echo 'make bench      compare with the stock ib_cm; narrow with CASES= K='
	@echo 'make lint       run the linters and type checkers'
	@echo 'make docs       regenerate Documentation/generated/state-table.md'
	@echo 'make modules    build the three modules against KDIR, and OFED if there is one'
	@echo 'make clean      remove build products; the cache stays'

# SPDX-License-Identifier: GPL-2.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

TOP := ../..
LIBRARIES := libmnl libpcap json-c librdmacm libibverbs
VERSION := $(shell $(TOP)/scripts/version)
SOURCES := $(wildcard *.c)
INSTALLED := $(addprefix $(DESTDIR)$(PREFIX)/,bin/ibcm share/man/man8/ibcm.8 \
			 share/bash-completion/completions/ibcm share/ibcm/alerts.yml)

.PHONY: install uninstall clean

ibcm: $(SOURCES) $(wildcard *.h) $(TOP)/include/uapi/rdma/ib_cm_netlink.h
	@$(PKG_CONFIG) --exists $(LIBRARIES) || { echo 'ibcm needs these packages:' \
		'gcc pkgconf libmnl-dev libpcap-dev libjson-c-dev librdmacm-dev libibverbs-dev' \
		>&2; exit 1; }
	$(CC) -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Wall -Wextra \
		-Wno-unused-parameter -Wno-missing-field-initializers \
		-I$(TOP)/include/uapi $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(SOURCES) $$($(PKG_CONFIG) --cflags --libs $(LIBRARIES))

install: ibcm
	install -D ibcm $(word 1,$(INSTALLED))
	install -D -m 644 ibcm.8 $(word 2,$(INSTALLED))
	install -D -m 644 completion.bash $(word 3,$(INSTALLED))
	install -D -m 644 alerts.yml $(word 4,$(INSTALLED))

uninstall:
	rm -f $(INSTALLED)
	rmdir $(dir $(word 4,$(INSTALLED))) 2>/dev/null || :

clean:
	rm -f ibcm

# SPDX-License-Identifier: GPL-2.0
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

VERSION := $(shell ../../scripts/version)
SONAME := libibcm-proxy.so.1
PRELOAD := libibcm-proxy-run.so
PRODUCTS := ibcm-proxyd ibcm-proxy-run $(SONAME) $(PRELOAD) example
BUILD = $(CC) -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Wall -Wextra \
	-Wno-unused-parameter -Wno-missing-field-initializers -fno-strict-aliasing \
	-I. $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)
FILL_IN = sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|'

.PHONY: all install clean

all: $(PRODUCTS)

ibcm-proxyd: channels.c command.c daemon.c doors.c events.c ids.c nodes.c options.c owner.c \
		policy.c requests.c rules.c seats.c session.c wire.c $(wildcard *.h)
	$(BUILD) $$($(PKG_CONFIG) --cflags --libs librdmacm libibverbs libmnl libsystemd)

$(SONAME): library.c verbs.c wire.c exports.map $(wildcard *.h)
	$(BUILD) -shared -fPIC -Wl,-soname,$@,--version-script=exports.map \
		$$($(PKG_CONFIG) --cflags --libs libibverbs)

ibcm-proxy-run: run.c wire.c $(wildcard *.h)
	$(BUILD) -DPRELOAD='"$(PRELOAD)"'

$(PRELOAD): preload.c forward.c command.c library.c wire.c preload.map $(wildcard *.h)
	$(BUILD) -shared -fPIC -fno-delete-null-pointer-checks -Wl,--version-script=preload.map

example: example.c $(SONAME)
	$(BUILD) $(SONAME) -Wl,-rpath,'$$ORIGIN' $$($(PKG_CONFIG) --libs libibverbs)

install: all
	install -d $(addprefix $(DESTDIR),$(LIBDIR)/pkgconfig $(UNITDIR))
	install -D -t $(DESTDIR)$(PREFIX)/sbin ibcm-proxyd
	install -D -t $(DESTDIR)$(PREFIX)/bin ibcm-proxy-run
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/ibcm-proxy $(PRELOAD)
	install -D -m 644 ibcm-proxy.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/ibcm-proxy.conf
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man1 ibcm-proxy-run.1
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 ibcm-proxyd.8
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include ibcm_proxy.h
	install -m 644 $(SONAME) $(DESTDIR)$(LIBDIR)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libibcm-proxy.so
	$(FILL_IN) ibcm-proxy.pc.in >$(DESTDIR)$(LIBDIR)/pkgconfig/ibcm-proxy.pc
	install -m 644 ibcm-proxyd.socket $(DESTDIR)$(UNITDIR)
	$(FILL_IN) ibcm-proxyd.service.in >$(DESTDIR)$(UNITDIR)/ibcm-proxyd.service

clean:
	rm -f $(PRODUCTS)

# SPDX-License-Identifier: GPL-2.0
# What a host gets besides the modules and the programs, from a package or "make install".

VERSION := $(shell ../scripts/version)
SCRIPTS := $(DESTDIR)/usr/lib/ib-cm
SHARED := $(DESTDIR)/usr/share/ib-cm
SOURCES := $(DESTDIR)/usr/src/ib-cm-$(VERSION)
RULE := $(DESTDIR)/usr/lib/modprobe.d/zz-ib-cm.conf
HOOK := $(DESTDIR)/usr/share/initramfs-tools/hooks/ib-cm
DRACUT := $(DESTDIR)/usr/lib/dracut/modules.d/90ib-cm

.PHONY: host dkms uninstall

host:
	install -D -t $(SCRIPTS) $(wildcard host/*)
	chmod 644 $(SCRIPTS)/locate
	install -D boot/initramfs-tools $(HOOK)
	install -D boot/dracut $(DRACUT)/module-setup.sh
	install -D -m 644 boot/modprobe.conf $(RULE)
	install -D -m 644 -t $(SHARED) consumer.mk ../drivers/infiniband/core/cm/compat/ofed.mk
	install -D -m 644 -t $(SHARED)/include/rdma ../include/rdma/*.h
	install -D -m 644 -t $(SHARED)/sample ../tools/samples/Kbuild \
		$(filter-out %.mod.c,$(wildcard ../tools/samples/*.[ch]))

dkms: host
	install -d $(SOURCES)
	cd .. && cp --parents Kbuild scripts/check-crcs scripts/pin-crcs $$(find drivers include \
		-name '*.[ch]' ! -name '*.mod.c' -o -name Kbuild -o -name '*.mk') $(abspath $(SOURCES))
	install -t $(SOURCES)/scripts dkms/dkms-step
	sed s/@VERSION@/$(VERSION)/ dkms/dkms.conf >$(SOURCES)/dkms.conf
	sed s/@VERSION@/$(VERSION)/ dkms/update >$(SCRIPTS)/update
	chmod 755 $(SCRIPTS)/update

uninstall:
	rm -rf $(RULE) $(HOOK) $(DRACUT) $(SHARED) $(SCRIPTS) $(DESTDIR)/etc/ib-cm

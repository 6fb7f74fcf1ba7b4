# SPDX-License-Identifier: GPL-2.0
%global units /usr/lib/systemd/system

Name:           ib-cm
Version:        0.2.0
Release:        1%{?dist}
Summary:        Replacement for the kernel's InfiniBand connection manager
License:        GPL-2.0-only
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc make systemd-rpm-macros
BuildRequires:  pkgconfig(json-c) pkgconfig(libmnl) pkgconfig(libpcap)
BuildRequires:  pkgconfig(libibverbs) pkgconfig(librdmacm) pkgconfig(libsystemd)

%description
The ib_cm kernel module, the ibcm command and the CM proxy.

%package dkms
Summary:        Replacement for the kernel's InfiniBand connection manager
BuildArch:      noarch
Requires:       diffutils dkms findutils gawk gcc kmod make
Requires(preun): dkms
Recommends:     ibcm

%description dkms
This ib_cm module takes the place of the kernel's or an OFED's, under
unmodified rdma_cm, NVMe-oF, NFS, SRP and IPoIB. DKMS builds it for each kernel
whose headers are installed. If it cannot load, the stock module does.

%package -n ibcm
Summary:        Shows RDMA connections, and why they have failed
Requires:       kmod

%description -n ibcm
ibcm lists the connections of the InfiniBand connection manager, explains
recent failures, and switches between ib-cm-dkms and the stock module.

%package -n ibcm-proxy
Summary:        Makes RDMA connections for programs that cannot reach rdma_cm

%description -n ibcm-proxy
Through the Unix socket of ibcm-proxyd, a sandboxed program that has only a
verbs device can connect to standard RDMA services and accept connections.

%package -n libibcm-proxy
Summary:        Client library of the RDMA connection manager proxy

%description -n libibcm-proxy
Programs use it to connect and listen through ibcm-proxyd.

%package -n libibcm-proxy-devel
Summary:        Development files of libibcm-proxy
Requires:       libibcm-proxy%{?_isa} = %{version}-%{release}

%description -n libibcm-proxy-devel
The header, the pkg-config file and an example.

%prep
%setup -q
test "$(scripts/version)" = %{version}

%build
%set_build_flags
%make_build -C tools/ibcm
%make_build -C tools/proxy

%install
make -C packaging dkms DESTDIR=%{buildroot}
%make_install -C tools/ibcm PREFIX=%{_prefix}
%make_install -C tools/proxy PREFIX=%{_prefix} LIBDIR=%{_libdir} UNITDIR=%{units}
install -D -m 644 -t %{buildroot}/etc tools/proxy/ibcm-proxy.conf
rm -r %{buildroot}/usr/share/initramfs-tools

# The old version goes after the new one has come, but before this runs.
%posttrans dkms
/usr/lib/ib-cm/update --all

%preun dkms
[ ! -d /var/lib/dkms/%{name}/%{version} ] || dkms remove %{name}/%{version} --all || :

%postun dkms
[ $1 != 0 ] || rm -rf /etc/ib-cm /var/lib/ib-cm

# A kernel, its headers or an OFED has come or gone.
%transfiletriggerin dkms -- /lib/modules /usr/lib/modules /usr/src
cat >/dev/null
/usr/lib/ib-cm/update --changed

%transfiletriggerpostun dkms -- /lib/modules /usr/lib/modules /usr/src
[ ! -x /usr/lib/ib-cm/update ] || /usr/lib/ib-cm/update --changed

%post -n ibcm-proxy
systemd-sysusers ibcm-proxy.conf || :
%{?systemd_post:%systemd_post ibcm-proxyd.socket}

%preun -n ibcm-proxy
%{?systemd_preun:%systemd_preun ibcm-proxyd.socket ibcm-proxyd.service}
# The clients' processes outlive the service.
[ $1 != 0 ] || systemctl kill ibcm-proxyd.service 2>/dev/null || :

# The socket is never restarted, since sandboxes have its file.
%postun -n ibcm-proxy
%{?systemd_postun_with_restart:%systemd_postun_with_restart ibcm-proxyd.service}

%files dkms
%license COPYING
%doc README.md CHANGELOG.md Documentation
/usr/lib/dracut/modules.d/90ib-cm
/usr/lib/ib-cm
/usr/lib/modprobe.d/zz-ib-cm.conf
/usr/share/ib-cm
/usr/src/%{name}-%{version}

%files -n ibcm
%license COPYING
%{_bindir}/ibcm
%{_datadir}/bash-completion/completions/ibcm
%{_datadir}/ibcm
%{_mandir}/man8/ibcm.8*

%files -n ibcm-proxy
%license COPYING
%doc Documentation/api/proxy*.md
%config(noreplace) /etc/ibcm-proxy.conf
%{_bindir}/ibcm-proxy-run
%{_prefix}/lib/ibcm-proxy
%{_prefix}/lib/sysusers.d/ibcm-proxy.conf
%{_mandir}/man1/ibcm-proxy-run.1*
%{_prefix}/sbin/ibcm-proxyd
%{_mandir}/man8/ibcm-proxyd.8*
%{units}/ibcm-proxyd.*

%files -n libibcm-proxy
%license COPYING
%{_libdir}/libibcm-proxy.so.1

%files -n libibcm-proxy-devel
%doc tools/proxy/example.c
%{_includedir}/ibcm_proxy.h
%{_libdir}/libibcm-proxy.so
%{_libdir}/pkgconfig/ibcm-proxy.pc

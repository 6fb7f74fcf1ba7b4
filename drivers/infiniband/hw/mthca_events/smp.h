/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading the SMPs that change a port (IBA volume 1, chapter 14).
 * This and smp.c use no locks, allocation or I/O, and compile in user space.
 */
#ifndef MTHCA_EVENTS_SMP_H
#define MTHCA_EVENTS_SMP_H

#include <linux/bits.h>
#include <linux/types.h>
#include <rdma/ib_smi.h>

#define SMP_CLASS_VERSION	1
#define SMP_PKEYS_PER_BLOCK	32

/* What a request asks for */
struct smp_set {
	enum { SMP_SET_PORT_INFO, SMP_SET_PKEY_TABLE } attribute;
	bool reregister;	/* of PortInfo */
	u16 block;		/* of the P_Key table */
};

/* The part of PortInfo that consumers depend on, in host order */
struct smp_port {
	u64 gid_prefix;
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	u8 sm_sl;
};

bool smp_parse_set(const struct ib_smp *smp, size_t len, u32 port_num,
		   struct smp_set *set);
bool smp_accepts(const struct ib_smp *reply, const struct smp_set *set);
struct smp_port smp_parse_port(const struct ib_smp *smp);
void smp_parse_pkeys(const struct ib_smp *smp, u16 pkeys[SMP_PKEYS_PER_BLOCK]);
bool smp_is_trap(const struct ib_smp *smp);

#endif /* MTHCA_EVENTS_SMP_H */

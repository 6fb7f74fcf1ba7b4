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

/*
 * PortInfo, IBA 14.2.5.6. The kernel's struct ib_port_info stops before the
 * last four bytes. Where fields share a byte, the first has the high bits.
 */
struct smp_port_info {
	__be64 m_key;
	__be64 gid_prefix;
	__be16 lid;
	__be16 master_sm_lid;
	__be32 capability_mask;
	__be16 diag_code;
	__be16 m_key_lease_period;
	u8 local_port_num;
	u8 link_width_enabled;
	u8 link_width_supported;
	u8 link_width_active;
	u8 speed_supported_port_state;		/* 4, 4 */
	u8 phys_state_link_down_default;	/* 4, 4 */
	u8 m_key_protect_lmc;			/* 2, 3 reserved, 3 */
	u8 speed_active_enabled;		/* 4, 4 */
	u8 neighbor_mtu_master_sm_sl;		/* 4, 4 */
	u8 vl_cap_init_type;			/* 4, 4 */
	u8 vl_high_limit;
	u8 vl_arbitration_high_cap;
	u8 vl_arbitration_low_cap;
	u8 init_type_reply_mtu_cap;		/* 4, 4 */
	u8 vl_stall_count_hoq_life;		/* 3, 5 */
	u8 operational_vls_enforcement;		/* 4, 4 flags */
	__be16 m_key_violations;
	__be16 p_key_violations;
	__be16 q_key_violations;
	u8 guid_cap;
	u8 reregister_subnet_timeout;		/* 1, 2 for trap suppression, 5 */
	u8 resp_time_value;			/* 3 reserved, 5 */
	u8 local_phy_overrun_errors;		/* 4, 4 */
	__be16 max_credit_hint;
	__be32 link_round_trip_latency;		/* 8 reserved, 24 */
	__be16 capability_mask2;
	u8 speed_ext_active_supported;		/* 4, 4 */
	u8 speed_ext_enabled;			/* 3 reserved, 5 */
} __packed;

#define SMP_PORT_INFO_LMC		GENMASK(2, 0)
#define SMP_PORT_INFO_MASTER_SM_SL	GENMASK(3, 0)
#define SMP_PORT_INFO_CLIENT_REREGISTER	BIT(7)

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

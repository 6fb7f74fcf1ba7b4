// SPDX-License-Identifier: GPL-2.0
/* Which MADs change a port, and what they say. */

#include <linux/bitfield.h>
#include <linux/kernel.h>

#include "smp.h"

/* The rest of these attribute modifiers is flags, or is for switches. */
#define MODIFIER_PORT		GENMASK(7, 0)
#define MODIFIER_BLOCK		GENMASK(15, 0)

struct pkey_block {
	__be16 pkeys[SMP_PKEYS_PER_BLOCK];
} __packed;

static_assert(sizeof(struct pkey_block) == IB_SMP_DATA_SIZE);
static_assert(sizeof(struct smp_port_info) == IB_SMP_DATA_SIZE);

/* The specification counts offsets in bits. */
#define AT_BIT(bit, field) \
	static_assert(offsetof(struct smp_port_info, field) * 8 == (bit))

AT_BIT(0, m_key);
AT_BIT(64, gid_prefix);
AT_BIT(128, lid);
AT_BIT(144, master_sm_lid);
AT_BIT(160, capability_mask);
AT_BIT(192, diag_code);
AT_BIT(208, m_key_lease_period);
AT_BIT(224, local_port_num);
AT_BIT(232, link_width_enabled);
AT_BIT(240, link_width_supported);
AT_BIT(248, link_width_active);
AT_BIT(256, speed_supported_port_state);
AT_BIT(264, phys_state_link_down_default);
AT_BIT(272, m_key_protect_lmc);
AT_BIT(280, speed_active_enabled);
AT_BIT(288, neighbor_mtu_master_sm_sl);
AT_BIT(296, vl_cap_init_type);
AT_BIT(304, vl_high_limit);
AT_BIT(312, vl_arbitration_high_cap);
AT_BIT(320, vl_arbitration_low_cap);
AT_BIT(328, init_type_reply_mtu_cap);
AT_BIT(336, vl_stall_count_hoq_life);
AT_BIT(344, operational_vls_enforcement);
AT_BIT(352, m_key_violations);
AT_BIT(368, p_key_violations);
AT_BIT(384, q_key_violations);
AT_BIT(400, guid_cap);
AT_BIT(408, reregister_subnet_timeout);
AT_BIT(416, resp_time_value);
AT_BIT(424, local_phy_overrun_errors);
AT_BIT(432, max_credit_hint);
AT_BIT(448, link_round_trip_latency);
AT_BIT(480, capability_mask2);
AT_BIT(496, speed_ext_active_supported);
AT_BIT(504, speed_ext_enabled);

static const struct smp_port_info *port_info_of(const struct ib_smp *smp)
{
	return (const struct smp_port_info *)smp->data;
}

static bool is_smp(const struct ib_smp *smp, u8 method)
{
	return smp->base_version == IB_MGMT_BASE_VERSION &&
	       (smp->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) &&
	       smp->class_version == SMP_CLASS_VERSION && smp->method == method;
}

/* Port 0 stands for the port that the SMP arrived on. */
static bool names_port(u32 modifier, u32 port_num)
{
	u32 named = FIELD_GET(MODIFIER_PORT, modifier);

	return !named || named == port_num;
}

/*
 * Returns true, and fills in @set, if the @len bytes at @smp are a SET of the
 * PortInfo or P_Key table of @port_num, on which they arrived.
 */
bool smp_parse_set(const struct ib_smp *smp, size_t len, u32 port_num,
		   struct smp_set *set)
{
	u32 modifier;

	if (len < sizeof(*smp) || !is_smp(smp, IB_MGMT_METHOD_SET))
		return false;

	modifier = be32_to_cpu(smp->attr_mod);
	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO && names_port(modifier, port_num)) {
		/* From the request, since the port need not keep this bit. */
		*set = (struct smp_set){
			.attribute = SMP_SET_PORT_INFO,
			.reregister = port_info_of(smp)->reregister_subnet_timeout &
				      SMP_PORT_INFO_CLIENT_REREGISTER,
		};
		return true;
	}
	if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE) {
		*set = (struct smp_set){
			.attribute = SMP_SET_PKEY_TABLE,
			.block = FIELD_GET(MODIFIER_BLOCK, modifier),
		};
		return true;
	}
	return false;
}

/* Returns true if @reply says that the port carried out @set. */
bool smp_accepts(const struct ib_smp *reply, const struct smp_set *set)
{
	__be16 attr_id = set->attribute == SMP_SET_PORT_INFO ?
			 IB_SMP_ATTR_PORT_INFO : IB_SMP_ATTR_PKEY_TABLE;

	return is_smp(reply, IB_MGMT_METHOD_GET_RESP) &&
	       reply->attr_id == attr_id && !(reply->status & ~IB_SMP_DIRECTION);
}

struct smp_port smp_parse_port(const struct ib_smp *smp)
{
	const struct smp_port_info *info = port_info_of(smp);

	return (struct smp_port){
		.gid_prefix = be64_to_cpu(info->gid_prefix),
		.lid = be16_to_cpu(info->lid),
		.sm_lid = be16_to_cpu(info->master_sm_lid),
		.lmc = FIELD_GET(SMP_PORT_INFO_LMC, info->m_key_protect_lmc),
		.sm_sl = FIELD_GET(SMP_PORT_INFO_MASTER_SM_SL,
				   info->neighbor_mtu_master_sm_sl),
	};
}

void smp_parse_pkeys(const struct ib_smp *smp, u16 pkeys[SMP_PKEYS_PER_BLOCK])
{
	const struct pkey_block *block = (const struct pkey_block *)smp->data;
	int i;

	for (i = 0; i < SMP_PKEYS_PER_BLOCK; i++)
		pkeys[i] = be16_to_cpu(block->pkeys[i]);
}

bool smp_is_trap(const struct ib_smp *smp)
{
	return is_smp(smp, IB_MGMT_METHOD_TRAP) &&
	       smp->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED;
}

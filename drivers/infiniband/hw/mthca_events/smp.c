// SPDX-License-Identifier: GPL-2.0
/* Which MADs change a port, and what they say. */

#include <linux/bitfield.h>
#include <linux/kernel.h>

#include "port_info.h"
#include "smp.h"

/* The rest of these attribute modifiers is flags, or is for switches. */
#define MODIFIER_PORT		GENMASK(7, 0)
#define MODIFIER_BLOCK		GENMASK(15, 0)

struct pkey_block {
	__be16 pkeys[SMP_PKEYS_PER_BLOCK];
} __packed;

static_assert(sizeof(struct pkey_block) == IB_SMP_DATA_SIZE);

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
			.reregister = port_info_of(smp).clientrereg_resv_subnetto &
				      PORT_INFO_REREGISTER,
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
	struct ib_port_info info = port_info_of(smp);

	return (struct smp_port){
		.gid_prefix = be64_to_cpu(info.gid_prefix),
		.lid = be16_to_cpu(info.lid),
		.sm_lid = be16_to_cpu(info.sm_lid),
		.lmc = FIELD_GET(PORT_INFO_LMC, info.mkeyprot_resv_lmc),
		.sm_sl = FIELD_GET(PORT_INFO_SM_SL, info.neighbormtu_mastersmsl),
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

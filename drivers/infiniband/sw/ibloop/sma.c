// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet management agent of the HCAs and of the switch (IBA 14.2.5).
 * Each attribute's handler turns the request's data into the response's, and
 * returns a MAD status. A SET that is refused changes nothing.
 */

#include "fabric.h"

#define SMP_CLASS_VERSION	1
#define NOTICE_IS_GENERIC	0x80
#define BAD_VALUE		IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE
#define BAD_ATTRIBUTE		IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB

static_assert(IBLOOP_PKEYS * sizeof(__be16) == IB_SMP_DATA_SIZE);

static bool is_set(const struct ib_smp *smp)
{
	return smp->method == IB_MGMT_METHOD_SET;
}

static u16 node_description(const struct ibloop_port *port, struct ib_smp *smp)
{
	if (is_set(smp))
		return BAD_ATTRIBUTE;
	memcpy(smp->data, port->node->description, sizeof(smp->data));
	return 0;
}

static u16 node_info(const struct ibloop_port *port, struct ib_smp *smp)
{
	const struct ibloop_node *node = port->node;
	struct ib_node_info info = {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = SMP_CLASS_VERSION,
		.node_type = node->type,
		.num_ports = node->nr_ports,
		.sys_guid = cpu_to_be64(node->guid),
		.node_guid = cpu_to_be64(node->guid),
		.port_guid = ibloop_port_guid(port),
		.partition_cap = cpu_to_be16(IBLOOP_PKEYS),
		.local_port_num = port->num,
	};

	if (is_set(smp))
		return BAD_ATTRIBUTE;
	memcpy_and_pad(smp->data, sizeof(smp->data), &info, sizeof(info), 0);
	return 0;
}

/* The table has one entry, which is read-only. */
static u16 guid_info(const struct ibloop_port *port, struct ib_smp *smp)
{
	__be64 guid = ibloop_port_guid(port);

	if (smp->attr_mod)
		return BAD_VALUE;
	memcpy_and_pad(smp->data, sizeof(smp->data), &guid, sizeof(guid), 0);
	return 0;
}

/* Unlike the external ports of a switch, it has an address and P_Keys. */
static bool is_end_port(const struct ibloop_port *port)
{
	return !ibloop_is_switch(port->node) || port->num == 0;
}

static u16 pkey_table(struct ibloop_port *port, struct ib_smp *smp,
		      unsigned long *events)
{
	__be16 *table = (__be16 *)smp->data;
	int i;

	if (smp->attr_mod)
		return BAD_VALUE;
	if (ibloop_is_switch(port->node))
		port = ibloop_switch_port(0);
	for (i = 0; i < IBLOOP_PKEYS; i++) {
		if (is_set(smp) && port->pkeys[i] != be16_to_cpu(table[i])) {
			port->pkeys[i] = be16_to_cpu(table[i]);
			*events |= BIT(IB_EVENT_PKEY_CHANGE);
		}
		table[i] = cpu_to_be16(port->pkeys[i]);
	}
	return 0;
}

static u8 wanted_state(const struct ib_port_info *info)
{
	return FIELD_GET(PORT_INFO_STATE, info->linkspeed_portstate);
}

static u8 wanted_phys_state(const struct ib_port_info *info)
{
	return FIELD_GET(PORT_INFO_PHYS_STATE, info->portphysstate_linkdown);
}

static bool state_is_reachable(const struct ibloop_port *port, u8 state)
{
	switch (state) {
	case IB_PORT_NOP:
	case IB_PORT_DOWN:
		return true;
	case IB_PORT_ARMED:
	case IB_PORT_ACTIVE:
		/* The same state again is a SET whose response was lost. */
		return port->state == state - 1 || port->state == state;
	default:
		return false;
	}
}

static bool port_info_is_valid(const struct ibloop_port *port,
			       const struct ib_port_info *new)
{
	u8 mtu = FIELD_GET(PORT_INFO_NEIGHBOR_MTU, new->neighbormtu_mastersmsl);

	if (is_end_port(port) &&
	    (!new->lid || be16_to_cpu(new->lid) >= IBLOOP_MULTICAST_LID ||
	     be16_to_cpu(new->sm_lid) >= IBLOOP_MULTICAST_LID))
		return false;
	/* The switch's own port has no link. */
	if (!port->peer)
		return true;
	return mtu >= IB_MTU_256 && mtu <= IBLOOP_MTU &&
	       wanted_phys_state(new) <= IB_PORT_PHYS_STATE_DISABLED &&
	       state_is_reachable(port, wanted_state(new));
}

static unsigned long port_info_events(const struct ib_port_info *old,
				      const struct ib_port_info *new)
{
	unsigned long events = 0;

	if (new->lid != old->lid ||
	    (new->mkeyprot_resv_lmc ^ old->mkeyprot_resv_lmc) & PORT_INFO_LMC)
		events |= BIT(IB_EVENT_LID_CHANGE);
	if (new->sm_lid != old->sm_lid ||
	    (new->neighbormtu_mastersmsl ^ old->neighbormtu_mastersmsl) & PORT_INFO_SM_SL)
		events |= BIT(IB_EVENT_SM_CHANGE);
	if (new->gid_prefix != old->gid_prefix)
		events |= BIT(IB_EVENT_GID_CHANGE);
	if (new->clientrereg_resv_subnetto & PORT_INFO_REREGISTER)
		events |= BIT(IB_EVENT_CLIENT_REREGISTER);
	return events;
}

static void store_addresses(struct ib_port_info *info,
			    const struct ib_port_info *new)
{
	info->mkey = new->mkey;
	info->mkey_lease_period = new->mkey_lease_period;
	info->gid_prefix = new->gid_prefix;
	info->lid = new->lid;
	info->sm_lid = new->sm_lid;
	info->mkeyprot_resv_lmc = new->mkeyprot_resv_lmc;
	info->clientrereg_resv_subnetto =
		new->clientrereg_resv_subnetto & PORT_INFO_SUBNET_TIMEOUT;
	/* The counters can only be cleared. */
	if (!new->pkey_violations)
		info->pkey_violations = 0;
	if (!new->qkey_violations)
		info->qkey_violations = 0;
}

/* Most have no effect, but a subnet manager sets them until they read back. */
static void store_link_settings(struct ib_port_info *info,
				const struct ib_port_info *new)
{
	info->neighbormtu_mastersmsl = new->neighbormtu_mastersmsl;
	info->vl_high_limit = new->vl_high_limit;
	info->vlstallcnt_hoqlife = new->vlstallcnt_hoqlife;
	info->localphyerrors_overrunerrors = new->localphyerrors_overrunerrors;
}

static void change_states(struct ibloop_port *port, u8 state, u8 phys_state)
{
	if (phys_state)
		port->disabled = phys_state == IB_PORT_PHYS_STATE_DISABLED;
	if (phys_state || state == IB_PORT_DOWN)
		ibloop_link_retrain(port);
	else if (state != IB_PORT_NOP)
		ibloop_port_set_state(port, state);
}

static u16 set_port_info(struct ibloop_port *port, const struct ib_smp *smp,
			 unsigned long *events)
{
	struct ib_port_info new = port_info_of(smp);

	if (!port_info_is_valid(port, &new))
		return BAD_VALUE;
	if (is_end_port(port)) {
		*events |= port_info_events(&port->info, &new);
		store_addresses(&port->info, &new);
	}
	store_link_settings(&port->info, &new);
	if (port->peer)
		change_states(port, wanted_state(&new), wanted_phys_state(&new));
	return 0;
}

/* Every port of an HCA has a cable, and the switch numbers them in order. */
static struct ibloop_port *sibling(struct ibloop_port *port, u32 num)
{
	if (num > port->node->nr_ports)
		return NULL;
	if (ibloop_is_switch(port->node))
		return ibloop_switch_port(num);
	if (!num)
		return port;
	return ibloop_switch_port(port->peer->num - port->num + num)->peer;
}

static u16 port_info(struct ibloop_port *arrival, struct ib_smp *smp,
		     unsigned long *events)
{
	/* The top bit says that the manager knows of extended speeds. */
	u32 num = be32_to_cpu(smp->attr_mod) & ~BIT(31);
	struct ibloop_port *port = sibling(arrival, num);
	struct ib_port_info info;
	u16 status = 0;

	if (!port)
		return BAD_VALUE;
	/* An HCA's port is managed through that port alone. */
	if (is_set(smp) && port != arrival && !ibloop_is_switch(port->node))
		status = BAD_VALUE;
	else if (is_set(smp))
		status = set_port_info(port, smp, events);

	info = port->info;
	info.local_port_num = arrival->num;
	info.linkspeed_portstate |= FIELD_PREP(PORT_INFO_STATE, port->state);
	info.portphysstate_linkdown |=
		FIELD_PREP(PORT_INFO_PHYS_STATE, ibloop_port_phys_state(port));
	memcpy_and_pad(smp->data, sizeof(smp->data), &info, sizeof(info), 0);
	return status;
}

static u16 attribute(struct ibloop_port *port, struct ib_smp *smp,
		     unsigned long *events)
{
	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		return node_description(port, smp);
	case IB_SMP_ATTR_NODE_INFO:
		return node_info(port, smp);
	case IB_SMP_ATTR_GUID_INFO:
		return guid_info(port, smp);
	case IB_SMP_ATTR_PORT_INFO:
		return port_info(port, smp, events);
	case IB_SMP_ATTR_PKEY_TABLE:
		return pkey_table(port, smp, events);
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
	case IB_SMP_ATTR_VL_ARB_TABLE:
		/* There is only VL 0. */
		memset(smp->data, 0, sizeof(smp->data));
		return 0;
	default:
		return ibloop_is_switch(port->node) ?
			ibloop_switch_attribute(smp) : BAD_ATTRIBUTE;
	}
}

/* Whether this is a request for the agent, rather than for a subnet manager */
bool ibloop_sma_handles(const struct ib_smp *smp)
{
	return (smp->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) &&
	       (smp->method == IB_MGMT_METHOD_GET || is_set(smp)) &&
	       smp->attr_id != IB_SMP_ATTR_SM_INFO;
}

/*
 * Turn a request that arrived at @port into its response. Returns a bit for
 * each event that firmware might report about it.
 */
unsigned long ibloop_sma_answer(struct ibloop_port *port, struct ib_smp *smp)
{
	u16 status = IB_MGMT_MAD_STATUS_BAD_VERSION;
	unsigned long events = 0;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (smp->base_version == IB_MGMT_BASE_VERSION &&
	    smp->class_version == SMP_CLASS_VERSION)
		status = attribute(port, smp, &events);
	smp->method = IB_MGMT_METHOD_GET_RESP;
	smp->status = cpu_to_be16(status);
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status |= IB_SMP_DIRECTION;
	return events;
}

/* Start a trap in zeroed memory. Returns its notice, for the details. */
struct ib_mad_notice_attr *ibloop_trap_init(struct ib_smp *smp,
					    const struct ibloop_port *issuer,
					    u8 type, __be16 number)
{
	struct ib_mad_notice_attr *notice = (void *)smp->data;
	static u64 tid;

	lockdep_assert_held(&ibloop_fabric_lock);

	smp->base_version = IB_MGMT_BASE_VERSION;
	smp->mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED;
	smp->class_version = SMP_CLASS_VERSION;
	smp->method = IB_MGMT_METHOD_TRAP;
	smp->tid = cpu_to_be64(++tid);
	smp->attr_id = IB_SMP_ATTR_NOTICE;
	smp->mkey = issuer->info.mkey;

	notice->generic_type = NOTICE_IS_GENERIC | type;
	notice->prod_type_lsb = cpu_to_be16(issuer->node->type);
	notice->trap_num = number;
	notice->issuer_lid = issuer->info.lid;
	return notice;
}

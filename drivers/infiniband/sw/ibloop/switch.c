// SPDX-License-Identifier: GPL-2.0
/* The one switch: its tables, directed routes through it, and its trap. */

#include <linux/slab.h>

#include "fabric.h"

#define UNICAST_LIDS		0xc000
#define MULTICAST_LIDS		1024
#define NO_PORT			0xff

/* A block of the multicast table has a mask of 16 ports for each of 32 LIDs. */
#define MASK_PORTS		16
#define MASK_POSITIONS		(IBLOOP_MAX_SWITCH_PORTS / MASK_PORTS + 1)
#define MASKS_PER_BLOCK		(IB_SMP_DATA_SIZE / sizeof(__be16))
#define MODIFIER_POSITION	0xf0000000
#define MODIFIER_BLOCK		0x000001ff

#define LIFE_TIME		0xf8
#define PORT_STATE_CHANGE	0x04

#define NOTICE_URGENT		1
#define TRAP_LINK_STATE_CHANGE	cpu_to_be16(128)

/* IBA 14.2.5.4 */
struct switch_info {
	__be16 linear_cap;
	__be16 random_cap;
	__be16 multicast_cap;
	__be16 linear_top;
	u8 default_port;
	u8 default_multicast_primary_port;
	u8 default_multicast_other_port;
	u8 life_time_state_change;
};

static struct ibloop_node node = {
	.type = RDMA_NODE_IB_SWITCH,
	.guid = IBLOOP_GUID(0xff),
	.description = "ibloop switch",
};

static struct ibloop_port ports[IBLOOP_MAX_SWITCH_PORTS + 1];
static struct switch_info info = {
	.linear_cap = cpu_to_be16(UNICAST_LIDS),
	.multicast_cap = cpu_to_be16(MULTICAST_LIDS),
};

static u8 linear_table[UNICAST_LIDS];
static __be16 multicast_table[MASK_POSITIONS][MULTICAST_LIDS];

void ibloop_switch_init(u8 nr_ports)
{
	u8 num;

	node.nr_ports = nr_ports;
	for (num = 0; num <= nr_ports; num++)
		ibloop_port_init(&ports[num], &node, num);
	ports[0].state = IB_PORT_ACTIVE;
	ports[0].info.cap_mask = cpu_to_be32(IB_PORT_TRAP_SUP);
	memset(linear_table, NO_PORT, sizeof(linear_table));
}

/* Port 0 is the switch's own. Returns NULL past the last one. */
struct ibloop_port *ibloop_switch_port(u32 num)
{
	return num <= node.nr_ports ? &ports[num] : NULL;
}

static struct ibloop_port *external_port(u8 num)
{
	return num ? ibloop_switch_port(num) : NULL;
}

/* Return the port by which a unicast LID leaves, if any. */
struct ibloop_port *ibloop_switch_forward(u16 dlid)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	if (dlid > be16_to_cpu(info.linear_top))
		return NULL;
	return external_port(linear_table[dlid]);
}

/* Whether a multicast LID leaves by this port */
bool ibloop_switch_replicates(u16 mlid, u8 num)
{
	u16 index = mlid - IBLOOP_MULTICAST_LID;

	lockdep_assert_held(&ibloop_fabric_lock);

	return index < MULTICAST_LIDS &&
	       be16_to_cpu(multicast_table[num / MASK_PORTS][index]) &
	       BIT(num % MASK_PORTS);
}

static u16 set_switch_info(const struct switch_info *new)
{
	u8 changed = info.life_time_state_change & PORT_STATE_CHANGE;

	if (be16_to_cpu(new->linear_top) >= UNICAST_LIDS)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	info.linear_top = new->linear_top;
	/* Writing 1 clears PortStateChange. */
	info.life_time_state_change = (new->life_time_state_change & LIFE_TIME) |
				      (changed & ~new->life_time_state_change);
	return 0;
}

static u16 switch_info(struct ib_smp *smp)
{
	u16 status = 0;

	if (smp->method == IB_MGMT_METHOD_SET)
		status = set_switch_info((void *)smp->data);
	memcpy_and_pad(smp->data, sizeof(smp->data), &info, sizeof(info), 0);
	return status;
}

static u16 table_block(struct ib_smp *smp, void *block)
{
	if (smp->method == IB_MGMT_METHOD_SET)
		memcpy(block, smp->data, sizeof(smp->data));
	else
		memcpy(smp->data, block, sizeof(smp->data));
	return 0;
}

static u16 linear_block(struct ib_smp *smp)
{
	u32 block = be32_to_cpu(smp->attr_mod);

	if (block >= UNICAST_LIDS / IB_SMP_DATA_SIZE)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	return table_block(smp, &linear_table[block * IB_SMP_DATA_SIZE]);
}

static u16 multicast_block(struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod);
	u32 position = FIELD_GET(MODIFIER_POSITION, modifier);
	u32 first = FIELD_GET(MODIFIER_BLOCK, modifier) * MASKS_PER_BLOCK;

	if (position >= MASK_POSITIONS || first >= MULTICAST_LIDS)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	return table_block(smp, &multicast_table[position][first]);
}

/* The attributes that only a switch has. Returns a MAD status. */
u16 ibloop_switch_attribute(struct ib_smp *smp)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	switch (smp->attr_id) {
	case IB_SMP_ATTR_SWITCH_INFO:
		return switch_info(smp);
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
		return linear_block(smp);
	case IB_SMP_ATTR_MCAST_FORWARD_TABLE:
		return multicast_block(smp);
	default:
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
}

/* Returns the port by which the SMP, or its response, leaves. IBA 14.2.2 */
static struct ibloop_port *next_hop(struct ibloop_port *in, struct ib_smp *smp)
{
	if (smp->hop_cnt >= IB_SMP_MAX_PATH_HOPS || !smp->hop_ptr ||
	    smp->hop_ptr > smp->hop_cnt)
		return NULL;
	if (ib_get_smp_direction(smp))
		return external_port(smp->return_path[--smp->hop_ptr]);

	smp->return_path[smp->hop_ptr] = in->num;
	if (smp->hop_ptr < smp->hop_cnt)
		return external_port(smp->initial_path[++smp->hop_ptr]);
	if (!ibloop_sma_handles(smp))
		return NULL;
	ibloop_sma_answer(in, smp);
	return in;
}

/*
 * Pass a directed-route SMP on, or turn it into its response. Returns the HCA
 * port that it then reaches, or NULL.
 */
struct ibloop_port *ibloop_switch_direct(struct ibloop_datagram *dgram)
{
	struct ib_smp *smp = (void *)dgram->data;
	struct ibloop_port *out;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
	    !ibloop_link_carries(dgram->from, true))
		return NULL;
	dgram->hdr.slid = IBLOOP_PERMISSIVE_LID;
	out = next_hop(dgram->from->peer, smp);
	return out && ibloop_link_carries(out, true) ? out->peer : NULL;
}

/*
 * Turn an SMP for the switch's LID into its response. Returns the HCA port
 * that this reaches, or NULL.
 */
struct ibloop_port *ibloop_switch_answer(struct ibloop_datagram *dgram)
{
	struct ib_smp *smp = (void *)dgram->data;
	struct ibloop_port *to;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	    !ibloop_sma_handles(smp))
		return NULL;
	ibloop_sma_answer(dgram->from->peer, smp);
	swap(dgram->hdr.slid, dgram->hdr.dlid);
	dgram->hdr.global = false;
	to = ibloop_route(&ports[0], &dgram->hdr);
	return to == &ports[0] ? NULL : to;
}

static void send_link_trap(struct work_struct *work)
{
	struct ibloop_datagram *dgram;
	struct ib_mad_notice_attr *notice;
	struct ibloop_port *self = &ports[0];

	dgram = ibloop_datagram_alloc(sizeof(struct ib_smp));
	if (!dgram)
		return;

	spin_lock_irq(&ibloop_fabric_lock);
	notice = ibloop_trap_init((void *)dgram->data, self, NOTICE_URGENT,
				  TRAP_LINK_STATE_CHANGE);
	memcpy(notice->details.raw_data.details, &self->info.lid,
	       sizeof(self->info.lid));
	dgram->from = self;
	dgram->hdr.slid = ibloop_port_lid(self);
	dgram->hdr.dlid = be16_to_cpu(self->info.sm_lid);
	spin_unlock_irq(&ibloop_fabric_lock);

	if (dgram->hdr.dlid != dgram->hdr.slid)
		ibloop_datagram_carry(dgram);
	kfree(dgram);
}

static DECLARE_WORK(link_trap, send_link_trap);

/* The trap is sent once. If it is lost, the next sweep finds the flag. */
void ibloop_switch_link_changed(void)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	info.life_time_state_change |= PORT_STATE_CHANGE;
	queue_work(ibloop_wq, &link_trap);
}

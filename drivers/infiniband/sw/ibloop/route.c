// SPDX-License-Identifier: GPL-2.0
/* Where a packet goes, and whether the port there lets it in. */

#include "fabric.h"

#define PKEY_FULL_MEMBER	0x8000
#define PKEY_PARTITION		0x7fff

#define GRH_VERSION		0xf0000000
#define GRH_TRAFFIC_CLASS	0x0ff00000
#define GRH_FLOW_LABEL		0x000fffff
#define GRH_NEXT_IS_BTH		0x1b

static void fill_grh(const struct ibloop_port *from,
		     const struct ib_global_route *route, struct ib_grh *grh)
{
	grh->version_tclass_flow =
		cpu_to_be32(FIELD_PREP(GRH_VERSION, 6) |
			    FIELD_PREP(GRH_TRAFFIC_CLASS, route->traffic_class) |
			    FIELD_PREP(GRH_FLOW_LABEL, route->flow_label));
	grh->next_hdr = GRH_NEXT_IS_BTH;
	grh->hop_limit = route->hop_limit;
	grh->sgid.global.subnet_prefix = from->info.gid_prefix;
	grh->sgid.global.interface_id = ibloop_port_guid(from);
	grh->dgid = route->dgid;
}

/* Fill in all of a header but the QP numbers. */
void ibloop_address(const struct ibloop_port *from,
		    const struct rdma_ah_attr *ah, u16 pkey_index,
		    struct ibloop_header *hdr)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	*hdr = (struct ibloop_header) {
		.slid = ibloop_port_lid(from) |
			ibloop_path_bits(from, rdma_ah_get_path_bits(ah)),
		.dlid = rdma_ah_get_dlid(ah),
		.sl = rdma_ah_get_sl(ah),
		.pkey = pkey_index < IBLOOP_PKEYS ? from->pkeys[pkey_index] : 0,
		.global = rdma_ah_get_ah_flags(ah) & IB_AH_GRH,
	};
	if (hdr->global)
		fill_grh(from, rdma_ah_read_grh(ah), &hdr->grh);
}

/*
 * A switch port forwards once it is armed, so that an HCA can rely on the
 * fabric as soon as its own port is active.
 */
static bool port_sends(const struct ibloop_port *port, bool smp)
{
	if (smp)
		return port->state >= IB_PORT_INIT;
	return port->state >= (ibloop_is_switch(port->node) ? IB_PORT_ARMED :
							      IB_PORT_ACTIVE);
}

bool ibloop_link_carries(const struct ibloop_port *from, bool smp)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	return port_sends(from, smp) &&
	       (smp || from->peer->state >= IB_PORT_ARMED);
}

static bool has_lid(const struct ibloop_port *port, u16 lid)
{
	u8 lmc = ibloop_port_lmc(port);

	return lid && lid >> lmc == ibloop_port_lid(port) >> lmc;
}

static bool has_gid(const struct ibloop_port *port, const union ib_gid *gid)
{
	return gid->global.interface_id == ibloop_port_guid(port) &&
	       (gid->global.subnet_prefix == port->info.gid_prefix ||
		gid->global.subnet_prefix == IBLOOP_DEFAULT_PREFIX);
}

static struct ibloop_port *cross_switch(const struct ibloop_port *from,
					u16 dlid, bool smp)
{
	struct ibloop_port *management = ibloop_switch_port(0), *out;

	if (from != management && !ibloop_link_carries(from, smp))
		return NULL;
	if (has_lid(management, dlid))
		return smp ? management : NULL;
	out = ibloop_switch_forward(dlid);
	return out && ibloop_link_carries(out, smp) ? out->peer : NULL;
}

/*
 * Return the port that a unicast, LID-routed packet reaches, or NULL if it is
 * lost. Only an SMP can reach the switch's own port.
 */
struct ibloop_port *ibloop_route(struct ibloop_port *from,
				 const struct ibloop_header *hdr)
{
	bool smp = hdr->dest_qpn == 0;
	struct ibloop_port *to;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (has_lid(from, hdr->dlid))
		to = port_sends(from, smp) ? from : NULL;
	else
		to = cross_switch(from, hdr->dlid, smp);
	if (!to || !has_lid(to, hdr->dlid))
		return NULL;
	return !hdr->global || has_gid(to, &hdr->grh.dgid) ? to : NULL;
}

/* PortInfo's counters stop at their maximum. */
void ibloop_count_violation(__be16 *counter)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	if (be16_to_cpu(*counter) != U16_MAX)
		be16_add_cpu(counter, 1);
}

/* IBA 10.9.3: the same valid partition, and not two limited members */
static bool pkeys_match(u16 a, u16 b)
{
	return (a & PKEY_PARTITION) && !((a ^ b) & PKEY_PARTITION) &&
	       ((a | b) & PKEY_FULL_MEMBER);
}

/* Check a packet's P_Key against one entry of the table, as most QPs do. */
bool ibloop_pkey_admits(struct ibloop_port *port, u16 index, u16 pkey)
{
	lockdep_assert_held(&ibloop_fabric_lock);

	if (pkeys_match(port->pkeys[index], pkey))
		return true;
	ibloop_count_violation(&port->info.pkey_violations);
	return false;
}

/* QP1 accepts any entry. Return the index of one that matches, or -ENOENT. */
int ibloop_pkey_find(struct ibloop_port *port, u16 pkey)
{
	int index;

	lockdep_assert_held(&ibloop_fabric_lock);

	for (index = 0; index < IBLOOP_PKEYS; index++)
		if (pkeys_match(port->pkeys[index], pkey))
			return index;
	ibloop_count_violation(&port->info.pkey_violations);
	return -ENOENT;
}

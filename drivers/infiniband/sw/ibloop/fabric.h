/* SPDX-License-Identifier: GPL-2.0 */
/* The subnet: nodes, their ports, the cables between them and what they carry. */
#ifndef IBLOOP_FABRIC_H
#define IBLOOP_FABRIC_H

#include <linux/bitfield.h>
#include <linux/spinlock.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "../../hw/mthca_events/port_info.h"

#define IBLOOP_MAX_GROUP_QPS	64
#define IBLOOP_MAX_HCAS		8
#define IBLOOP_MAX_HCA_PORTS	2
#define IBLOOP_MAX_SWITCH_PORTS	(IBLOOP_MAX_HCAS * IBLOOP_MAX_HCA_PORTS)
#define IBLOOP_PKEYS		32
#define IBLOOP_MTU		IB_MTU_4096

/* Locally administered. ib_srpt cannot listen on a GUID that starts with 2. */
#define IBLOOP_GUID(node)	(0x0600000000000000ULL | (node) << 8)

#define IBLOOP_MULTICAST_LID	be16_to_cpu(IB_MULTICAST_LID_BASE)
#define IBLOOP_PERMISSIVE_LID	be16_to_cpu(IB_LID_PERMISSIVE)
#define IBLOOP_DEFAULT_PREFIX	cpu_to_be64(0xfe80000000000000ULL)

/*
 * ibloop_fabric_lock guards whatever can change in a node or a port, and the
 * switch's tables. rdmavt queries ports under a QP's locks and from any
 * context, so it nests inside those and disables interrupts.
 */
extern spinlock_t ibloop_fabric_lock;

/* All traffic moves on this ordered queue: one message at a time, in all. */
extern struct workqueue_struct *ibloop_wq;

struct ibloop_node {
	u8 type;			/* RDMA_NODE_IB_CA or RDMA_NODE_IB_SWITCH */
	u64 guid;
	u8 nr_ports;
	char description[IB_DEVICE_NODE_DESC_MAX];
};

struct ibloop_port {
	struct ibloop_node *node;
	u8 num;
	struct ibloop_port *peer;	/* the far end of its cable */
	bool plugged;			/* the same at both ends */
	bool disabled;
	enum ib_port_state state;
	struct ib_port_info info;	/* all but the two states */
	u16 pkeys[IBLOOP_PKEYS];
};

/* What the LRH, GRH, BTH and DETH of every transport have in common */
struct ibloop_header {
	u16 slid;
	u16 dlid;
	u8 sl;
	u16 pkey;
	u32 src_qpn;
	u32 dest_qpn;
	bool global;
	struct ib_grh grh;
};

struct ibloop_datagram {
	struct ibloop_port *from;
	struct ibloop_header hdr;
	u32 qkey;
	bool solicited;
	bool has_imm;
	__be32 imm;
	u32 length;
	u8 data[] __aligned(8);
};

static inline bool ibloop_is_switch(const struct ibloop_node *node)
{
	return node->type == RDMA_NODE_IB_SWITCH;
}

static inline __be64 ibloop_port_guid(const struct ibloop_port *port)
{
	return cpu_to_be64(port->node->guid +
			   (ibloop_is_switch(port->node) ? 0 : port->num));
}

static inline u16 ibloop_port_lid(const struct ibloop_port *port)
{
	lockdep_assert_held(&ibloop_fabric_lock);
	return be16_to_cpu(port->info.lid);
}

static inline u8 ibloop_port_lmc(const struct ibloop_port *port)
{
	lockdep_assert_held(&ibloop_fabric_lock);
	return FIELD_GET(PORT_INFO_LMC, port->info.mkeyprot_resv_lmc);
}

/* The low bits of a LID that choose among the port's own */
static inline u8 ibloop_path_bits(const struct ibloop_port *port, u16 lid)
{
	return lid & (BIT(ibloop_port_lmc(port)) - 1);
}

/* link.c */
void ibloop_port_init(struct ibloop_port *port, struct ibloop_node *node,
		      u8 num);
enum ib_port_phys_state ibloop_port_phys_state(const struct ibloop_port *port);
void ibloop_port_set_state(struct ibloop_port *port, enum ib_port_state state);
void ibloop_link_retrain(struct ibloop_port *port);
void ibloop_cable_set(struct ibloop_port *port, bool plugged);

/* route.c */
void ibloop_address(const struct ibloop_port *from,
		    const struct rdma_ah_attr *ah, u16 pkey_index,
		    struct ibloop_header *hdr);
bool ibloop_link_carries(const struct ibloop_port *from, bool smp);
struct ibloop_port *ibloop_route(struct ibloop_port *from,
				 const struct ibloop_header *hdr);
bool ibloop_pkey_admits(struct ibloop_port *port, u16 index, u16 pkey);
int ibloop_pkey_find(struct ibloop_port *port, u16 pkey);
void ibloop_count_violation(__be16 *counter);

/* sma.c */
bool ibloop_sma_handles(const struct ib_smp *smp);
unsigned long ibloop_sma_answer(struct ibloop_port *port, struct ib_smp *smp);
struct ib_mad_notice_attr *ibloop_trap_init(struct ib_smp *smp,
					    const struct ibloop_port *issuer,
					    u8 type, __be16 number);

/* switch.c */
void ibloop_switch_init(u8 nr_ports);
struct ibloop_port *ibloop_switch_port(u32 num);
struct ibloop_port *ibloop_switch_forward(u16 dlid);
bool ibloop_switch_replicates(u16 mlid, u8 num);
u16 ibloop_switch_attribute(struct ib_smp *smp);
void ibloop_switch_link_changed(void);
struct ibloop_port *ibloop_switch_direct(struct ibloop_datagram *dgram);
struct ibloop_port *ibloop_switch_answer(struct ibloop_datagram *dgram);

/* ud.c */
struct ibloop_datagram *ibloop_datagram_alloc(u32 length);
bool ibloop_datagram_carry(struct ibloop_datagram *dgram);

#endif

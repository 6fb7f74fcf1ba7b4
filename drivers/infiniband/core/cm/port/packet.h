/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_PACKET_H
#define CM_PORT_PACKET_H

#include <linux/refcount.h>
#include <linux/stringhash.h>
#include <rdma/ib_mad.h>

#include "proto/conn.h"

struct cm_port;

/* A flow holds the addresses of a RoCE packet. It is hashed and compared as bytes. */
struct cm_roce_flow {
	union ib_gid local;
	union ib_gid remote;
	u32 vlan_id;
	u32 network_type;
};

/*
 * A packet is a received message. Whoever keeps one has a reference: the receive path
 * until it has sent the answer, and an event until its handler has returned.
 */
struct cm_packet {
	refcount_t ref;
	bool reply_known;
	u8 reply_cause;			/* enum cm_cause: why there is no @reply */
	u8 answer_copy;			/* enum cm_copy_kind */
	struct cm_port *port;
	struct ib_mad_recv_wc *recv;
	void (*free_recv)(struct ib_mad_recv_wc *recv);
	union {
		struct {
			struct list_head parked;
			void (*resume)(struct cm_packet *pkt);
		};
		/* Once the packet has gone up, its event may use this room. */
		unsigned long cb[4];
	};
	void *answer;			/* a MAD to send back, or NULL */
	struct cm_roce_flow flow;
	struct rdma_ah_attr reply;	/* the way back to the sender */
	struct cm_msg msg;
};

int cm_packets_init(void);
void cm_packets_exit(void);
struct cm_packet *cm_packet_alloc(void);
void cm_packet_put(struct cm_packet *pkt);
void *cm_packet_new_answer(struct cm_packet *pkt);
void cm_packet_set_answer(struct cm_packet *pkt, const void *mad, enum cm_copy_kind copy);
void cm_packet_answer(struct cm_packet *pkt, const struct cm_msg *answer, enum cm_cause cause);
void cm_packet_send_answer(struct cm_packet *pkt);

static inline void cm_packet_get(struct cm_packet *pkt)
{
	refcount_inc(&pkt->ref);
}

static inline const void *cm_packet_mad(const struct cm_packet *pkt)
{
	return pkt->recv->recv_buf.mad;
}

/* The digest tells a copy of a request from another request that has the same ids. */
static inline u32 cm_packet_digest(const struct cm_packet *pkt)
{
	return full_name_hash(NULL, cm_packet_mad(pkt), CM_MAD_SIZE);
}

#endif /* CM_PORT_PACKET_H */

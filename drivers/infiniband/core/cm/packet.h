/* SPDX-License-Identifier: GPL-2.0 */
/* Received messages, and the addresses and paths that derive from them. */
#ifndef CM_PACKET_H
#define CM_PACKET_H

#include <linux/stringhash.h>
#include <rdma/ib_cm.h>

#include "port.h"

/* An event that waits for its turn in the consumer's handler */
struct cm_event {
	struct cm_event *next;
	struct cm_packet *pkt;		/* that it is part of, or NULL */
	enum cm_event_type type;
	union {
		enum ib_wc_status send_status;
		u32 port_num;		/* of a REQ's primary path */
	};
};

/* The two ends of a RoCE packet. It is hashed and compared as bytes. */
struct cm_roce_ends {
	union ib_gid local;
	union ib_gid remote;
	u32 vlan_id;
	u32 network_type;
};

struct cm_packet {
	struct cm_event event;
	struct list_head parked;
	struct cm_port *port;
	struct ib_mad_recv_wc *recv;
	struct cm_roce_ends ends;
	/* The way back to the sender, or why there is none, once looked up */
	struct rdma_ah_attr reply;
	int reply_error;
	bool reply_known;
	/* The MAD has been overwritten with our answer, which is yet to go. */
	bool answered;
	bool duplicate;			/* so the answer is a repeat */
	bool own_buffer;		/* @recv is not the MAD layer's */
	bool recorded;			/* in an id's history */
	struct cm_msg msg;
};

/* Where a connection's messages and packets go. Holds a GID and a peer. */
struct cm_path {
	struct rdma_ah_attr attr;
	struct cm_port *port;
	struct cm_peer *peer;		/* may be NULL */
	u16 pkey_index;
	u16 data_dlid;			/* if the QP's differs; else 0 */
};

static inline void *cm_packet_mad(const struct cm_packet *pkt)
{
	return pkt->recv->recv_buf.mad;
}

/* Tells a copy of a request from another that has the same ids. */
static inline u32 cm_packet_digest(const struct cm_packet *pkt)
{
	return full_name_hash(NULL, cm_packet_mad(pkt), CM_MAD_SIZE);
}

/* rx.c */
int cm_rx_init(void);
void cm_rx_exit(void);
void cm_rx_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *sent,
		    struct ib_mad_recv_wc *recv);
void cm_rx_take(struct cm_port *port, struct ib_mad_recv_wc *recv, bool own_buffer);
void cm_rx_process(struct cm_packet *pkt);
bool cm_rx_to_id(struct cm_packet *pkt, struct cm_id *id);
void cm_rx_refuse(struct cm_packet *pkt, enum cm_cause cause,
		  const union ib_gid *ari);
bool cm_rx_refuse_stale(struct cm_packet *pkt, u32 qpn);
void cm_packet_note(struct cm_packet *pkt, enum cm_cause cause);
void cm_packet_answer(struct cm_packet *pkt, const struct cm_msg *answer);
void cm_packet_move(struct cm_packet *pkt, struct cm_port *port);
void cm_packet_drop(struct cm_packet *pkt, enum cm_cause cause);
void cm_packet_free(struct cm_packet *pkt);

/* admit.c */
bool cm_admit(struct cm_packet *pkt);

/* nexthop.c */
int cm_nexthops_init(void);
void cm_nexthops_exit(void);
void cm_nexthop_cache_init(struct cm_port *port);
void cm_nexthop_cache_flush(struct cm_port *port);
void cm_nexthop_cache_drain(struct cm_port *port);
void cm_nexthops_outdate(void);
int cm_nexthop_read_ends(struct cm_packet *pkt);
bool cm_nexthop_keep_order(struct cm_packet *pkt);
int cm_reply_address(struct cm_packet *pkt);

/* path.c */
int cm_path_init(struct cm_path *path, struct cm_device *dev,
		 struct sa_path_rec *rec, const struct ib_gid_attr *sgid_attr);
struct cm_path *cm_path_alloc(struct cm_device *dev, struct sa_path_rec *rec);
void cm_path_free(struct cm_path *path);
int cm_path_init_from_req(struct cm_path *path, const struct cm_packet *pkt);
void cm_path_init_from_reply(struct cm_path *path, const struct cm_packet *pkt);
bool cm_path_leads_to_sender(const struct cm_path *path,
			     const struct cm_packet *pkt);
void cm_path_rec_to_wire(struct sa_path_rec *rec, struct cm_wire_path *wire);
void cm_path_rec_primary(const struct cm_packet *pkt, struct sa_path_rec *rec);
void cm_path_rec_alternate(const struct cm_packet *pkt,
			   struct sa_path_rec *rec);

static inline void cm_path_release(struct cm_path *path)
{
	rdma_destroy_ah_attr(&path->attr);
	if (path->peer)
		cm_peer_put(path->peer);
	path->peer = NULL;
}

#endif /* CM_PACKET_H */

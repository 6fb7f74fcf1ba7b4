// SPDX-License-Identifier: GPL-2.0
/*
 * A received message is decoded, passed up and answered, in that order. On RoCE it
 * may be parked before the last two steps, until the way back is known. Otherwise
 * all this runs in the MAD layer's callback, which the port's MAD users share, or in
 * the port's intake. So nothing here may wait.
 */

#include <linux/random.h>
#include <linux/siphash.h>

#include "class_port_info.h"
#include "device.h"
#include "diag/feed.h"
#include "nexthop.h"
#include "packet.h"
#include "record.h"
#include "rx.h"

static siphash_key_t source_secret __ro_after_init;

static void send_answer(struct cm_packet *pkt)
{
	if (cm_device_running(pkt->port->dev))
		cm_packet_send_answer(pkt);
	cm_packet_put(pkt);
}

/* Only a REQ or SIDR_REQ needs its reply address before anyone has seen it. */
static void pass_packet_up(struct cm_packet *pkt)
{
	enum cm_cause cause = pkt->reply_cause;

	if (cause == CM_CAUSE_NO_ROUTE && !cm_msg_is_opening(&pkt->msg))
		cause = CM_CAUSE_NONE;
	if (cm_device_running(pkt->port->dev)) {
		if (cause)
			cm_record_packet(pkt, cause, NULL);
		else
			cm_upcalls.received(pkt);
	}
	if (pkt->answer)
		cm_nexthop_resolve(pkt, send_answer);
	else
		cm_packet_put(pkt);
}

/*
 * The MAD layer reports 256 bytes even if fewer have arrived. RoCE drivers do not
 * agree on what the completion counts besides them: qedr nothing, others a frame.
 */
static size_t mad_length(const struct cm_port *port, const struct ib_wc *wc)
{
	if (port->roce && wc->byte_len >= CM_MAD_SIZE)
		return CM_MAD_SIZE;
	return wc->byte_len - min_t(u32, wc->byte_len, sizeof(struct ib_grh));
}

/*
 * A digest of the sender's address stands in for a missing GUID. A connection's messages
 * may reach us on any port, and a SIDR_REQ's copies on one.
 */
static u64 source_digest(const struct cm_packet *pkt)
{
	unsigned long port = pkt->msg.type == CM_MSG_SIDR_REQ ? (unsigned long)pkt->port : 0;
	const struct ib_wc *wc = pkt->recv->wc;
	union ib_gid gid = pkt->flow.remote;

	if (!pkt->port->roce && wc->wc_flags & IB_WC_GRH)
		gid = pkt->recv->recv_buf.grh->sgid;
	return siphash_4u64(be64_to_cpu(gid.global.subnet_prefix),
			    be64_to_cpu(gid.global.interface_id),
			    pkt->port->roce ? pkt->flow.vlan_id : wc->slid, port,
			    &source_secret);
}

/* A Get is no CM message, so no connection hears of it. */
static void answer_get(struct cm_packet *pkt, size_t len)
{
	if (len >= CM_MAD_SIZE && !(pkt->port->roce && cm_nexthop_read_flow(pkt)))
		cm_class_port_info_answer(pkt);
	if (pkt->answer)
		cm_nexthop_resolve(pkt, send_answer);
	else
		cm_packet_put(pkt);
}

/* This takes over the caller's reference. */
void cm_rx_process(struct cm_packet *pkt)
{
	struct cm_port *port = pkt->port;
	size_t len = mad_length(port, pkt->recv->wc);
	struct cm_msg *msg = &pkt->msg;
	bool well_formed;

	if (cm_mad_is_get(cm_packet_mad(pkt))) {
		answer_get(pkt, len);
		return;
	}
	well_formed = cm_msg_decode(msg, cm_packet_mad(pkt), len);
	if (msg->type != CM_MSG_TYPES)
		cm_count(&port->counters, CM_RX_MSGS, msg->type);
	if (msg->type == CM_MSG_REJ && !cm_msg_answers_probe(msg))
		cm_count_reject(&port->counters, false, msg->reason);
	if (port->roce && cm_nexthop_read_flow(pkt))
		well_formed = false;
	if (!msg->ca_guid && (cm_msg_names_sender(msg) || msg->type == CM_MSG_REP))
		msg->source = source_digest(pkt);
	if (cm_is_capturing())
		cm_capture_received(pkt, len);

	if (!well_formed) {
		cm_record_packet(pkt, CM_CAUSE_MALFORMED, NULL);
		cm_packet_put(pkt);
	} else if (cm_msg_is_opening(msg)) {
		cm_nexthop_resolve(pkt, pass_packet_up);
	} else {
		cm_nexthop_keep_order(pkt, pass_packet_up);
	}
}

/* @free_recv is called when nobody needs @recv any more. */
void cm_rx_take(struct cm_port *port, struct ib_mad_recv_wc *recv,
		void (*free_recv)(struct ib_mad_recv_wc *recv))
{
	struct cm_packet *pkt = cm_packet_alloc();

	if (!pkt) {
		cm_count_cause(&port->counters, CM_MSG_TYPES, CM_CAUSE_NO_MEMORY);
		free_recv(recv);
		return;
	}
	pkt->port = port;
	pkt->recv = recv;
	pkt->free_recv = free_recv;
	cm_intake_add(pkt);
}

void cm_rx_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *sent,
		    struct ib_mad_recv_wc *recv)
{
	cm_rx_take(agent->context, recv, ib_free_recv_mad);
}

void cm_rx_init(void)
{
	get_random_bytes(&source_secret, sizeof(source_secret));
}

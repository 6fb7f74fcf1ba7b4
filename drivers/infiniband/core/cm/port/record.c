// SPDX-License-Identifier: GPL-2.0
/* Messages that are in no id's history are reported from here, in any context. */

#include "ah.h"
#include "device.h"
#include "diag/feed.h"
#include "record.h"

void cm_endpoints_of_device(struct cm_endpoints *endpoints, const struct cm_device *dev)
{
	memset(endpoints, 0, sizeof(*endpoints));
	if (!dev)
		return;
	/* A rename at this moment gives a mix of both names. */
	data_race(strscpy(endpoints->device, dev->name, sizeof(endpoints->device)));
}

void cm_endpoints_of_port(struct cm_endpoints *endpoints, const struct cm_port *port)
{
	cm_endpoints_of_device(endpoints, port->dev);
	endpoints->port = port->num;
	endpoints->local.guid = port->local.ca_guid;
	endpoints->local.lid = READ_ONCE(port->lid);
}

void cm_endpoints_of_address(struct cm_endpoints *endpoints, const struct cm_port *port,
			     const struct rdma_ah_attr *attr)
{
	cm_endpoints_of_port(endpoints, port);
	endpoints->local.lid |= rdma_ah_get_path_bits(attr);
	endpoints->remote.lid = rdma_ah_get_dlid(attr);
	endpoints->remote.gid = attr->grh.dgid;
	if (attr->grh.sgid_attr)
		endpoints->local.gid = attr->grh.sgid_attr->gid;
}

static void endpoints_of_packet(struct cm_endpoints *endpoints, const struct cm_packet *pkt)
{
	const struct ib_grh *grh = pkt->recv->recv_buf.grh;
	const struct ib_wc *wc = pkt->recv->wc;

	cm_endpoints_of_port(endpoints, pkt->port);
	if (pkt->port->roce) {
		endpoints->local.gid = pkt->flow.local;
		endpoints->remote.gid = pkt->flow.remote;
	} else {
		endpoints->local.lid |= wc->dlid_path_bits;
		endpoints->remote.lid = wc->slid;
		if (wc->wc_flags & IB_WC_GRH) {
			endpoints->local.gid = grh->dgid;
			endpoints->remote.gid = grh->sgid;
		}
	}
	cm_endpoints_from_message(endpoints, &pkt->msg, true);
}

static void endpoints_of_buffer(struct cm_endpoints *endpoints, const struct ib_mad_send_buf *buf)
{
	const struct cm_ah *ah = cm_buffer_ah(buf);
	struct cm_msg msg;

	cm_endpoints_of_address(endpoints, ah->port, &ah->attr);
	cm_msg_decode(&msg, buf->mad, CM_MAD_SIZE);
	cm_endpoints_from_message(endpoints, &msg, false);
}

/* @cause, if any, has kept @pkt from its usual effect. @answer is what it draws, or NULL. */
void cm_record_packet(struct cm_packet *pkt, enum cm_cause cause, const struct cm_msg *answer)
{
	struct cm_report report = {
		.event = cm_diag_event_of(cause),
		.msg = pkt->msg.type,
		.inbound = true,
		.cause = cause,
	};

	if (!cause)
		return;
	cm_count_cause(&pkt->port->counters, pkt->msg.type, cause);
	if (answer)
		cm_report_set_refusal(&report, answer);
	if (cm_cause_is_harmless(cause) && !cm_is_observed())
		return;
	endpoints_of_packet(&report.endpoints, pkt);
	cm_report_publish(&report);
	if (!cm_cause_is_harmless(cause))
		cm_report_failure(&report, NULL);
}

/* The send of a message that no id repeats has failed. */
void cm_record_lost_send(const struct ib_mad_send_buf *buf, int error)
{
	struct cm_report report = {
		.msg = cm_mad_type(buf->mad),
		.cause = CM_CAUSE_SEND_FAILED,
		.error = error,
	};

	cm_count_cause(&cm_buffer_ah(buf)->port->counters, report.msg, report.cause);
	endpoints_of_buffer(&report.endpoints, buf);
	cm_report_failure(&report, NULL);
}

void cm_capture_sent(const struct ib_mad_send_buf *buf)
{
	struct cm_report report = { .event = CM_DIAG_SENT, .msg = cm_mad_type(buf->mad) };
	const struct cm_ah *ah = cm_buffer_ah(buf);

	endpoints_of_buffer(&report.endpoints, buf);
	report.endpoints.pkey = cm_port_pkey(ah->port, ah->pkey_index);
	cm_feed_add(CM_FEED_PACKETS, &report, rdma_ah_get_sl(&ah->attr), buf->mad, CM_MAD_SIZE);
}

void cm_capture_received(const struct cm_packet *pkt, size_t len)
{
	const struct ib_wc *wc = pkt->recv->wc;
	struct cm_report report = {
		.event = CM_DIAG_RECEIVED,
		.msg = pkt->msg.type,
		.inbound = true,
	};

	endpoints_of_packet(&report.endpoints, pkt);
	report.endpoints.pkey = cm_port_pkey(pkt->port, wc->pkey_index);
	cm_feed_add(CM_FEED_PACKETS, &report, wc->sl, cm_packet_mad(pkt),
		    min_t(size_t, len, CM_MAD_SIZE));
}

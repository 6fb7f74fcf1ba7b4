// SPDX-License-Identifier: GPL-2.0
/* This reports messages that are in no id's history. It works in any context. */

#include <rdma/ib_cache.h>

#include "ah.h"
#include "device.h"
#include "diag/feed.h"
#include "record.h"

void cm_endpoints_of_device(struct cm_endpoints *ends, const struct cm_device *dev)
{
	memset(ends, 0, sizeof(*ends));
	if (!dev)
		return;
	/* A rename at this moment gives a mix of both names. */
	data_race(strscpy(ends->device, dev->name, sizeof(ends->device)));
}

static void ends_of_port(struct cm_endpoints *ends, const struct cm_port *port)
{
	cm_endpoints_of_device(ends, port->dev);
	ends->port = port->num;
	ends->local.guid = port->local.ca_guid;
	ends->local.lid = READ_ONCE(port->lid);
}

void cm_endpoints_of_address(struct cm_endpoints *ends, const struct cm_port *port,
			     const struct rdma_ah_attr *attr)
{
	ends_of_port(ends, port);
	ends->local.lid |= rdma_ah_get_path_bits(attr);
	ends->remote.lid = rdma_ah_get_dlid(attr);
	ends->remote.gid = attr->grh.dgid;
	if (attr->grh.sgid_attr)
		ends->local.gid = attr->grh.sgid_attr->gid;
}

static void ends_of_packet(struct cm_endpoints *ends, const struct cm_packet *pkt)
{
	const struct ib_grh *grh = pkt->recv->recv_buf.grh;
	const struct ib_wc *wc = pkt->recv->wc;

	ends_of_port(ends, pkt->port);
	if (pkt->port->roce) {
		ends->local.gid = pkt->flow.local;
		ends->remote.gid = pkt->flow.remote;
	} else {
		ends->local.lid |= wc->dlid_path_bits;
		ends->remote.lid = wc->slid;
		if (wc->wc_flags & IB_WC_GRH) {
			ends->local.gid = grh->dgid;
			ends->remote.gid = grh->sgid;
		}
	}
	cm_endpoints_from_message(ends, &pkt->msg, true);
}

static void ends_of_buffer(struct cm_endpoints *ends, const struct ib_mad_send_buf *buf)
{
	const struct cm_ah *ah = cm_buffer_ah(buf);
	struct cm_msg msg;

	cm_endpoints_of_address(ends, ah->port, &ah->attr);
	cm_msg_decode(&msg, buf->mad, CM_MAD_SIZE);
	cm_endpoints_from_message(ends, &msg, false);
}

/* @cause, if any, has kept @pkt from its usual effect. @answer is what it draws, or NULL. */
void cm_record_packet(struct cm_packet *pkt, enum cm_cause cause,
		      const struct cm_msg *answer)
{
	struct cm_report report = {
		.event = cause == CM_CAUSE_DUPLICATE ? CM_DIAG_DUPLICATE :
						      CM_DIAG_DROPPED,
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
	ends_of_packet(&report.ends, pkt);
	cm_report_publish(&report);
	if (!cm_cause_is_harmless(cause))
		cm_report_failure(&report, NULL, NULL);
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
	ends_of_buffer(&report.ends, buf);
	cm_report_failure(&report, NULL, NULL);
}

static u16 pkey_at(const struct cm_port *port, u16 index)
{
	u16 pkey;

	return ib_get_cached_pkey(port->dev->ibdev, port->num, index, &pkey) ? 0 : pkey;
}

void cm_capture_sent(const struct ib_mad_send_buf *buf)
{
	struct cm_report report = { .event = CM_DIAG_SENT, .msg = cm_mad_type(buf->mad) };
	const struct cm_ah *ah = cm_buffer_ah(buf);

	ends_of_buffer(&report.ends, buf);
	report.ends.pkey = pkey_at(ah->port, ah->pkey_index);
	cm_feed_add(CM_FEED_PACKETS, &report, rdma_ah_get_sl(&ah->attr), buf->mad,
		CM_MAD_SIZE);
}

void cm_capture_received(const struct cm_packet *pkt, size_t len)
{
	const struct ib_wc *wc = pkt->recv->wc;
	struct cm_report report = {
		.event = CM_DIAG_RECEIVED,
		.msg = pkt->msg.type,
		.inbound = true,
	};

	ends_of_packet(&report.ends, pkt);
	report.ends.pkey = pkey_at(pkt->port, wc->pkey_index);
	cm_feed_add(CM_FEED_PACKETS, &report, wc->sl, cm_packet_mad(pkt),
		min_t(size_t, len, CM_MAD_SIZE));
}

// SPDX-License-Identifier: GPL-2.0
/* A packet holds a received message, and the answer that the CM itself gives to it. */

#include <linux/slab.h>

#include "ah.h"
#include "device.h"
#include "packet.h"
#include "record.h"

#define GSI_QPN		1

static struct kmem_cache *packet_slab;

struct cm_packet *cm_packet_alloc(void)
{
	struct cm_packet *pkt = kmem_cache_zalloc(packet_slab, GFP_KERNEL | __GFP_NOWARN);

	if (pkt)
		refcount_set(&pkt->ref, 1);
	return pkt;
}

/* The last reference may go in any context. */
void cm_packet_put(struct cm_packet *pkt)
{
	if (!refcount_dec_and_test(&pkt->ref))
		return;
	rdma_destroy_ah_attr(&pkt->reply);
	pkt->free_recv(pkt->recv);
	kfree(pkt->answer);
	kmem_cache_free(packet_slab, pkt);
}

static bool alloc_answer(struct cm_packet *pkt, enum cm_copy_kind copy)
{
	if (WARN_ON_ONCE(pkt->answer))
		return false;
	pkt->answer = kzalloc(CM_MAD_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	pkt->answer_copy = copy;
	if (!pkt->answer)
		cm_count_cause(&pkt->port->counters, pkt->msg.type, CM_CAUSE_NO_MEMORY);
	return pkt->answer;
}

/* Returns zeroed room for an answer that is no CM message, or NULL. */
void *cm_packet_new_answer(struct cm_packet *pkt)
{
	return alloc_answer(pkt, CM_COPY_FIRST) ? pkt->answer : NULL;
}

/* The receive path sends @mad when the upcall has returned, so the caller may hold any lock. */
void cm_packet_set_answer(struct cm_packet *pkt, const void *mad, enum cm_copy_kind copy)
{
	if (alloc_answer(pkt, copy))
		memcpy(pkt->answer, mad, CM_MAD_SIZE);
}

/* @answer is encoded and sent as by cm_packet_set_answer(). @cause is why the packet draws it. */
void cm_packet_answer(struct cm_packet *pkt, const struct cm_msg *answer, enum cm_cause cause)
{
	if (alloc_answer(pkt, cause == CM_CAUSE_DUPLICATE ? CM_COPY_REPEAT : CM_COPY_FIRST))
		cm_msg_encode(answer, pkt->answer);
}

static enum cm_cause post_answer(struct cm_packet *pkt)
{
	struct cm_address to = {
		.attr = &pkt->reply,
		.pkey_index = pkt->recv->wc->pkey_index,
		/* Any QP may send a Get. */
		.qpn = cm_mad_is_get(cm_packet_mad(pkt)) ? pkt->recv->wc->src_qp : GSI_QPN,
	};
	struct ib_mad_send_buf *buf;
	int err;

	if (cm_tx_is_full(pkt->port))
		return CM_CAUSE_BACKLOG_FULL;
	buf = cm_buffer_get(pkt->port, &to);
	if (IS_ERR(buf))
		return CM_CAUSE_NO_MEMORY;
	memcpy(buf->mad, pkt->answer, CM_MAD_SIZE);
	err = cm_tx_post(buf, NULL, pkt->answer_copy);
	if (err) {
		cm_record_lost_send(buf, err);
		cm_buffer_discard(buf);
	}
	return CM_CAUSE_NONE;
}

/* The way back has been looked up. A lost answer is recovered like a lost packet. */
void cm_packet_send_answer(struct cm_packet *pkt)
{
	if (!pkt->answer || WARN_ON_ONCE(!pkt->reply_known && !pkt->reply_cause))
		return;
	cm_record_packet(pkt, pkt->reply_cause ?: post_answer(pkt), NULL);
	kfree(pkt->answer);
	pkt->answer = NULL;
}

int cm_packets_init(void)
{
	packet_slab = kmem_cache_create("ib_cm_packet", sizeof(struct cm_packet), 0, 0, NULL);
	return packet_slab ? 0 : -ENOMEM;
}

void cm_packets_exit(void)
{
	kmem_cache_destroy(packet_slab);
}

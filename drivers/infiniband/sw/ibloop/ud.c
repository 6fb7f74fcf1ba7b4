// SPDX-License-Identifier: GPL-2.0
/* Datagrams: QP0, QP1, other UD QPs and multicast. */

#include <linux/slab.h>

#include "cm_faults.h"
#include "compat/kernel.h"
#include "qp.h"

/* In a work request, this stands for the Q_Key of the sending QP. */
#define QKEY_USE_OWN	BIT(31)
/* The BTH, DETH and ICRC, which the GRH counts as payload */
#define UD_OVERHEAD	24

struct ibloop_datagram *ibloop_datagram_alloc(u32 length)
{
	struct ibloop_datagram *dgram;

	dgram = kzalloc(struct_size(dgram, data, length), GFP_NOIO);
	if (dgram)
		dgram->length = length;
	return dgram;
}

/* Check the keys, and fill in the part of @wc that depends on the port. */
static bool admit(struct rvt_qp *qp, struct ibloop_port *port,
		  const struct ibloop_datagram *dgram, struct ib_wc *wc)
{
	u32 qkey = qp->ibqp.qp_type == IB_QPT_GSI ? IB_QP1_QKEY : qp->qkey;
	int index = qp->s_pkey_index;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (dgram->hdr.dlid < IBLOOP_MULTICAST_LID)
		wc->dlid_path_bits = ibloop_path_bits(port, dgram->hdr.dlid);
	if (qp->ibqp.qp_type == IB_QPT_SMI)
		return true;

	if (qp->ibqp.qp_type == IB_QPT_GSI)
		index = ibloop_pkey_find(port, dgram->hdr.pkey);
	else if (!ibloop_pkey_admits(port, index, dgram->hdr.pkey))
		return false;
	if (index < 0)
		return false;
	wc->pkey_index = index;

	if (dgram->qkey == qkey)
		return true;
	ibloop_count_violation(&port->info.qkey_violations);
	return false;
}

static void scatter(struct rvt_qp *qp, struct ibloop_datagram *dgram,
		    struct ib_wc *wc)
{
	struct rvt_sge_state to = qp->r_sge;

	wc->byte_len = sizeof(struct ib_grh) + dgram->length;
	if (wc->byte_len > qp->r_len) {
		wc->status = IB_WC_LOC_LEN_ERR;
		return;
	}
	if (dgram->hdr.global) {
		wc->wc_flags |= IB_WC_GRH;
		rvt_copy_sge(qp, &to, &dgram->hdr.grh, sizeof(struct ib_grh),
			     false, false);
	} else {
		rvt_skip_sge(&to, sizeof(struct ib_grh), false);
	}
	rvt_copy_sge(qp, &to, dgram->data, dgram->length, false, false);
}

static int take_receive(struct rvt_qp *qp, struct ibloop_port *port,
			const struct ibloop_datagram *dgram, struct ib_wc *wc)
{
	bool admitted;

	ibloop_qp_assert_locked(qp);

	if (qp->allowed_ops != IB_OPCODE_UD ||
	    !ibloop_qp_may(qp, RVT_PROCESS_RECV_OK) || ibloop_qp_port(qp) != port)
		return 0;
	spin_lock(&ibloop_fabric_lock);
	admitted = admit(qp, port, dgram, wc);
	spin_unlock(&ibloop_fabric_lock);
	return admitted ? rvt_get_rwqe(qp, false) : 0;
}

static bool receive(struct rvt_qp *qp, struct ibloop_port *port,
		    struct ibloop_datagram *dgram)
{
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.wc_flags = dgram->has_imm ? IB_WC_WITH_IMM : 0,
		.ex.imm_data = dgram->imm,
		.src_qp = dgram->hdr.src_qpn,
		.slid = dgram->hdr.slid,
		.sl = dgram->hdr.sl,
	};
	unsigned long events = 0;
	int taken;

	ibloop_qp_lock(qp);
	taken = take_receive(qp, port, dgram, &wc);
	if (taken > 0) {
		scatter(qp, dgram, &wc);
		ibloop_qp_complete_recv(qp, &wc, dgram->solicited);
	} else if (taken < 0) {
		events = ibloop_qp_fail(qp, IB_WC_LOC_QP_OP_ERR);
	}
	ibloop_qp_unlock(qp);
	ibloop_qp_raise(qp, events);
	return taken > 0;
}

/* An SMP may become its own response on the way. */
static struct ibloop_port *route_unicast(struct ibloop_datagram *dgram)
{
	const struct ibloop_header *hdr = &dgram->hdr;
	bool smp = hdr->dest_qpn == 0;
	struct ibloop_port *to;

	if (smp != (hdr->src_qpn == 0) ||
	    (hdr->dest_qpn <= 1 && dgram->length != sizeof(struct ib_mad)))
		return NULL;
	if (hdr->dlid == IBLOOP_PERMISSIVE_LID)
		return smp ? ibloop_switch_direct(dgram) : NULL;
	to = ibloop_route(dgram->from, hdr);
	if (to && ibloop_is_switch(to->node))
		return ibloop_switch_answer(dgram);
	return to;
}

static bool carry_unicast(struct ibloop_datagram *dgram)
{
	struct ibloop_port *to;
	struct rvt_qp *qp;
	bool received;

	spin_lock_irq(&ibloop_fabric_lock);
	to = route_unicast(dgram);
	spin_unlock_irq(&ibloop_fabric_lock);
	if (!to)
		return false;

	rcu_read_lock();
	qp = ibloop_qp_find(to, dgram->hdr.dest_qpn);
	received = qp && receive(qp, to, dgram);
	rcu_read_unlock();
	return received;
}

/* The sender's HCA, not the switch, serves the members on its own port. */
static bool multicast_reaches(const struct ibloop_datagram *dgram,
			      const struct ibloop_port *out)
{
	bool reaches;

	spin_lock_irq(&ibloop_fabric_lock);
	reaches = ibloop_link_carries(dgram->from, false) &&
		  (out->peer == dgram->from ||
		   (ibloop_switch_replicates(dgram->hdr.dlid, out->num) &&
		    ibloop_link_carries(out, false)));
	spin_unlock_irq(&ibloop_fabric_lock);
	return reaches;
}

static int compare_group(const void *gid, const struct rb_node *node)
{
	struct rvt_mcast *group = rb_entry(node, struct rvt_mcast, rb_node);

	return memcmp(gid, &group->mcast_addr.mgid, sizeof(union ib_gid));
}

/*
 * Not rvt_mcast_find(): the group may be freed between dropping that reference
 * and the wake-up that has to follow. Returns the number of @qpns.
 */
static int list_members(struct rvt_ibport *rvp,
			const struct ibloop_datagram *dgram, u32 *qpns)
{
	struct rvt_mcast_qp *member;
	struct rvt_mcast *group;
	struct rb_node *node;
	int count = 0;

	spin_lock_irq(&rvp->lock);
	node = rb_find(&dgram->hdr.grh.dgid, &rvp->mcast_tree, compare_group);
	group = rb_entry_safe(node, struct rvt_mcast, rb_node);
	if (group && group->mcast_addr.lid == dgram->hdr.dlid)
		list_for_each_entry(member, &group->qp_list, list)
			qpns[count++] = member->qp->ibqp.qp_num;
	spin_unlock_irq(&rvp->lock);
	return count;
}

static bool receive_multicast(struct ibloop_port *port,
			      struct ibloop_datagram *dgram)
{
	u32 qpns[IBLOOP_MAX_GROUP_QPS];
	bool received = false;
	struct rvt_qp *qp;
	int i, count;

	count = list_members(&ibloop_hca_port_of(port)->rvp, dgram, qpns);
	rcu_read_lock();
	for (i = 0; i < count; i++) {
		qp = ibloop_qp_find(port, qpns[i]);
		received |= qp && receive(qp, port, dgram);
	}
	rcu_read_unlock();
	return received;
}

static bool carry_multicast(struct ibloop_datagram *dgram)
{
	struct ibloop_port *out;
	bool received = false;
	u32 num;

	if (!dgram->hdr.global || dgram->hdr.dest_qpn != IB_MULTICAST_QPN)
		return false;
	for (num = 1; (out = ibloop_switch_port(num)); num++)
		if (multicast_reaches(dgram, out))
			received |= receive_multicast(out->peer, dgram);
	return received;
}

/* Take a datagram across the fabric. Returns whether any QP received it. */
bool ibloop_datagram_carry(struct ibloop_datagram *dgram)
{
	u16 dlid = dgram->hdr.dlid;

	if (dlid >= IBLOOP_MULTICAST_LID && dlid != IBLOOP_PERMISSIVE_LID)
		return carry_multicast(dgram);
	return carry_unicast(dgram);
}

static void gather(struct rvt_swqe *wqe, u8 *data)
{
	struct rvt_sge_state from = ibloop_wqe_buffers(wqe);
	u32 left, length;

	for (left = wqe->length; left; left -= length, data += length) {
		length = rvt_get_sge_length(&from.sge, left);
		memcpy(data, from.sge.vaddr, length);
		rvt_update_sge(&from, length, false);
	}
}

static void address(struct rvt_qp *qp, struct rvt_swqe *wqe,
		    struct ibloop_datagram *dgram)
{
	bool gsi = qp->ibqp.qp_type == IB_QPT_GSI;
	u32 qkey = rvt_get_swqe_remote_qkey(wqe);

	ibloop_qp_assert_locked(qp);

	dgram->from = ibloop_qp_port(qp);
	spin_lock(&ibloop_fabric_lock);
	ibloop_address(dgram->from, rvt_get_swqe_ah_attr(wqe),
		       gsi ? rvt_get_swqe_pkey_index(wqe) : qp->s_pkey_index,
		       &dgram->hdr);
	spin_unlock(&ibloop_fabric_lock);
	dgram->hdr.grh.paylen = cpu_to_be16(ALIGN(wqe->length, 4) + UD_OVERHEAD);
	dgram->hdr.src_qpn = qp->ibqp.qp_num;
	dgram->hdr.dest_qpn = rvt_get_swqe_remote_qpn(wqe) & IB_QPN_MASK;
	dgram->qkey = qkey & QKEY_USE_OWN ? qp->qkey : qkey;
	dgram->solicited = wqe->wr.send_flags & IB_SEND_SOLICITED;
	dgram->has_imm = wqe->wr.opcode == IB_WR_SEND_WITH_IMM;
	if (dgram->has_imm)
		dgram->imm = wqe->wr.ex.imm_data;
}

/* Without memory the datagram is lost, as any datagram may be. */
void ibloop_ud_send(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	struct ibloop_datagram *dgram = ibloop_datagram_alloc(wqe->length);

	ibloop_qp_lock(qp);
	if (dgram) {
		address(qp, wqe, dgram);
		gather(wqe, dgram->data);
	}
	rvt_send_complete(qp, wqe, IB_WC_SUCCESS);
	ibloop_qp_unlock(qp);

	if (dgram && !ibloop_cm_intercept(dgram))
		ibloop_datagram_carry(dgram);
	kfree(dgram);
}

// SPDX-License-Identifier: GPL-2.0
/* The mock HCA: just enough verbs for the MAD layer, and faults on request. */
#include <linux/module.h>
#include <linux/netdevice.h>
#include <net/ipv6.h>
#include <rdma/opa_addr.h>

#include "../mock_verbs.h"
#include "selftest.h"

#define RECV_SLOTS	1024
#define SM_LID		1

struct mock_device {
	struct ib_device ib;
	struct mock *hca;
};

struct send_completion {
	struct list_head list;
	struct ib_cqe *cqe;
	struct mock_ah *ah;
	enum ib_wc_status status;
};

/* The MAD layer makes one CQ for each port, so this holds QP1's queues too. */
struct mock_cq {
	struct ib_cq ib;
	struct ib_qp *qp;
	struct list_head completions;
	bool closed;
	struct list_head arrivals;
	unsigned int posted, used;
	struct {
		struct ib_cqe *cqe;
		void *buffer;
	} slots[RECV_SLOTS];
};

static const u16 pkeys[MOCK_PORTS + 1][5] = {
	[1] = { 0xffff, PKEY, SHARED_PKEY & 0x7fff, SHARED_PKEY, LIMITED_PKEY },
	[2] = { 0xffff, 0x8003, PKEY },
};

static LIST_HEAD(mocks);

static struct mock *to_mock(struct ib_device *device)
{
	return container_of(device, struct mock_device, ib)->hca;
}

static struct mock_cq *to_cq(struct ib_cq *cq)
{
	return container_of(cq, struct mock_cq, ib);
}

union ib_gid make_gid(u64 interface_id)
{
	return (union ib_gid){ .global = { cpu_to_be64(0xfe80ULL << 48),
					   cpu_to_be64(interface_id) } };
}

union ib_gid ipv4_gid(u32 address)
{
	union ib_gid gid;

	ipv6_addr_set_v4mapped(htonl(address), (struct in6_addr *)&gid);
	return gid;
}

union ib_gid roce_gid(u8 host)
{
	return ipv4_gid(ROCE_IP(host));
}

union ib_gid mock_gid(struct mock *hca, u32 port, int index)
{
	if (hca->flavour == MOCK_ROCE)
		return roce_gid(1);
	if (hca->flavour == MOCK_OPA && index == OPA_GID_INDEX)
		return make_gid(be64_to_cpu(OPA_MAKE_ID(MOCK_OPA_LID(port))));
	return make_gid(hca->guid + 0x10 * port + index);
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	attr->local_ca_ack_delay = MOCK_ACK_DELAY;
	attr->device_cap_flags = to_mock(device)->cap_flags;
	attr->max_ah = to_mock(device)->max_ah;
	offer_local_dma_lkey(attr);
	return 0;
}

static int query_port(struct ib_device *device, ib_port_num_t port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_ACTIVE;
	attr->lid = MOCK_LID(port);
	attr->lmc = MOCK_LMC;
	attr->sm_lid = SM_LID;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->gid_tbl_len = to_mock(device)->flavour == MOCK_ROCE ? 8 : 2;
	attr->pkey_tbl_len = ARRAY_SIZE(pkeys[port]);
	attr->port_cap_flags = to_mock(device)->port_caps[port];
	return 0;
}

static int get_port_immutable(struct ib_device *device, ib_port_num_t port,
			      struct ib_port_immutable *immutable)
{
	static const u32 caps[] = {
		[MOCK_IB] = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI,
		[MOCK_OPA] = RDMA_CORE_PORT_INTEL_OPA | RDMA_CORE_CAP_OPA_AH,
		[MOCK_ROCE] = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
	};
	enum flavour flavour = to_mock(device)->flavour;
	struct ib_port_attr attr = {};

	query_port(device, port, &attr);
	immutable->gid_tbl_len = attr.gid_tbl_len;
	immutable->pkey_tbl_len = attr.pkey_tbl_len;
	immutable->core_cap_flags = caps[flavour];
	immutable->max_mad_size = flavour == MOCK_OPA ? OPA_MGMT_MAD_SIZE : IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, ib_port_num_t port)
{
	return to_mock(device)->flavour == MOCK_ROCE ? IB_LINK_LAYER_ETHERNET :
						       IB_LINK_LAYER_INFINIBAND;
}

static int query_gid(struct ib_device *device, ib_port_num_t port, int index, union ib_gid *gid)
{
	*gid = mock_gid(to_mock(device), port, index);
	return 0;
}

static int query_pkey(struct ib_device *device, ib_port_num_t port, u16 index, u16 *pkey)
{
	*pkey = pkeys[port][index];
	return 0;
}

static int modify_port(struct ib_device *device, ib_port_num_t port, int mask,
		       struct ib_port_modify *change)
{
	struct mock *hca = to_mock(device);

	if (port == hca->unmodifiable_port)
		return -EIO;
	hca->port_caps[port] |= change->set_port_cap_mask;
	hca->port_caps[port] &= ~change->clr_port_cap_mask;
	return 0;
}

static bool strikes(struct mock *hca, enum mock_fault fault)
{
	return READ_ONCE(hca->fault) == fault && atomic_dec_and_test(&hca->fault_in);
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata)
{
	struct mock *hca = to_mock(ah->device);
	int err = READ_ONCE(hca->create_ah_error);

	if (err)
		atomic_inc(&hca->refused_ahs);
	/* ib_core makes one for the SM after each port event. */
	if (err || (rdma_ah_get_dlid(init->ah_attr) != SM_LID && strikes(hca, FAIL_HANDLE)))
		return err ?: FAULT_ERROR;
	if (READ_ONCE(hca->max_ah) && atomic_read(&hca->live_ahs) >= READ_ONCE(hca->max_ah))
		return -ENOMEM;
	if (hca->creating_ah)
		hca->creating_ah();
	to_ah(ah)->attr = *init->ah_attr;
	atomic_inc(&hca->live_ahs);
	return 0;
}

static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = to_ah(ah)->attr;
	return READ_ONCE(to_mock(ah->device)->has_sa) ? 0 : -EOPNOTSUPP;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	CHECK_EQ(atomic_read(&to_ah(ah)->sends), 0);
	atomic_dec(&to_mock(ah->device)->live_ahs);
	return 0;
}

static void init_cq(struct ib_cq *cq)
{
	INIT_LIST_HEAD(&to_cq(cq)->completions);
	INIT_LIST_HEAD(&to_cq(cq)->arrivals);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	struct packet *packet, *next;

	CHECK(list_empty(&to_cq(cq)->completions));
	list_for_each_entry_safe(packet, next, &to_cq(cq)->arrivals, list)
		kfree(packet);
	return 0;
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	port_of(qp) = init->port_num;
	if (init->qp_type == IB_QPT_GSI) {
		qp->qp_num = 1;
		to_cq(init->recv_cq)->qp = qp;
		to_mock(qp->device)->cq[init->port_num] = to_cq(init->recv_cq);
	}
	return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	struct mock *hca = to_mock(qp->device);
	unsigned long flags;

	spin_lock_irqsave(&hca->lock, flags);
	hca->cq[port_of(qp)] = NULL;
	to_cq(qp->recv_cq)->closed = true;
	spin_unlock_irqrestore(&hca->lock, flags);
	/* The MAD layer would post a receive on this QP for each late arrival. */
	flush_work(&qp->recv_cq->work);
	return 0;
}

static void interrupt(struct mock_cq *cq)
{
	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad)
{
	struct mock *hca = to_mock(qp->device);
	struct mock_cq *cq = to_cq(qp->recv_cq);
	unsigned long flags;

	if (qp->qp_type != IB_QPT_GSI)
		return 0;
	spin_lock_irqsave(&hca->lock, flags);
	cq->slots[cq->posted % RECV_SLOTS].cqe = wr->wr_cqe;
	cq->slots[cq->posted % RECV_SLOTS].buffer = (void *)(uintptr_t)wr->sg_list->addr;
	CHECK(++cq->posted - cq->used <= RECV_SLOTS);
	spin_unlock_irqrestore(&hca->lock, flags);
	return 0;
}

static void capture(struct packet *packet, const struct ib_ud_wr *wr)
{
	const struct rdma_ah_attr *ah = &to_ah(wr->ah)->attr;
	size_t len = 0;

	for (int i = 0; i < wr->wr.num_sge; i++) {
		const struct ib_sge *sge = &wr->wr.sg_list[i];

		if (CHECK(len + sge->length <= sizeof(packet->mad)))
			memcpy(packet->mad + len, (void *)(uintptr_t)sge->addr, sge->length);
		len += sge->length;
	}
	CHECK_EQ(len, sizeof(packet->mad));
	packet->ah = *ah;
	packet->time = jiffies;
	packet->route = (struct route){
		.port = rdma_ah_get_port_num(ah),
		.lid = rdma_ah_get_dlid(ah),
		.sl = rdma_ah_get_sl(ah),
		.path_bits = rdma_ah_get_path_bits(ah),
		.pkey_index = wr->pkey_index,
		.qpn = wr->remote_qpn,
		.grh = rdma_ah_get_ah_flags(ah) & IB_AH_GRH,
	};
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad)
{
	struct send_completion *done = kzalloc(sizeof(*done), GFP_ATOMIC);
	struct packet *packet = kzalloc(sizeof(*packet), GFP_ATOMIC);
	struct mock *hca = to_mock(qp->device);
	struct mock_cq *cq = to_cq(qp->send_cq);
	int err = READ_ONCE(hca->post_send_error);
	bool fails_later = strikes(hca, FAIL_COMPLETION);
	unsigned long flags;

	if (strikes(hca, FAIL_POST))
		err = FAULT_ERROR;
	if (err || !done || !packet) {
		kfree(done);
		kfree(packet);
		return err ?: -ENOMEM;
	}
	packet->hca = hca;
	capture(packet, ud_wr(wr));
	if (hca->loopback && packet->route.grh)
		with_grh(packet, packet->ah.grh.sgid_attr->gid, packet->ah.grh.dgid);
	CHECK_PTR(ud_wr(wr)->ah->pd, qp->pd);
	CHECK_EQ(packet->route.port, port_of(qp));
	done->cqe = wr->wr_cqe;
	done->ah = to_ah(ud_wr(wr)->ah);
	done->status = fails_later ? IB_WC_LOC_PROT_ERR : READ_ONCE(hca->send_status);
	atomic_inc(&done->ah->sends);

	spin_lock_irqsave(&hca->lock, flags);
	if (fails_later || (hca->loses && hca->loses(packet)))
		kfree(packet);
	else
		list_add_tail(&packet->list, hca->loopback ? &cq->arrivals : &hca->sent);
	list_add_tail(&done->list, &cq->completions);
	interrupt(cq);
	spin_unlock_irqrestore(&hca->lock, flags);
	return 0;
}

static bool send_is_ready(struct mock *hca, struct mock_cq *cq)
{
	return !list_empty(&cq->completions) && !hca->hold_completions;
}

static bool recv_is_ready(struct mock_cq *cq)
{
	return !cq->closed && !list_empty(&cq->arrivals) && cq->used != cq->posted;
}

static void complete_send(struct mock_cq *cq, struct ib_wc *wc)
{
	struct send_completion *done = list_first_entry(&cq->completions, typeof(*done), list);

	*wc = (struct ib_wc){ .wr_cqe = done->cqe, .status = done->status,
			      .opcode = IB_WC_SEND, .qp = cq->qp };
	atomic_dec(&done->ah->sends);
	list_del(&done->list);
	kfree(done);
}

static void complete_recv(struct mock_cq *cq, struct ib_wc *wc)
{
	struct packet *packet = list_first_entry(&cq->arrivals, struct packet, list);
	unsigned int slot = cq->used++ % RECV_SLOTS;
	size_t len = sizeof(packet->mad) - packet->missing_bytes;
	void *buffer = cq->slots[slot].buffer;

	memcpy(buffer, &packet->net, sizeof(struct ib_grh));
	memcpy(buffer + sizeof(struct ib_grh), packet->mad, len);
	*wc = (struct ib_wc){
		.wr_cqe = cq->slots[slot].cqe,
		.opcode = IB_WC_RECV,
		.qp = cq->qp,
		.byte_len = sizeof(struct ib_grh) + len,
		.src_qp = packet->route.qpn,
		.slid = packet->hca->short_slids ? (u16)packet->route.lid : packet->route.lid,
		.sl = packet->route.sl,
		.dlid_path_bits = packet->route.path_bits,
		.pkey_index = packet->route.pkey_index,
		.port_num = packet->route.port,
		.wc_flags = packet->route.grh ? IB_WC_GRH : 0,
	};
	if (packet->hca->flavour == MOCK_ROCE) {
		wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = RDMA_NETWORK_IPV4;
	}
	list_del(&packet->list);
	kfree(packet);
}

static int poll_cq(struct ib_cq *ibcq, int entries, struct ib_wc *wc)
{
	struct mock *hca = to_mock(ibcq->device);
	struct mock_cq *cq = to_cq(ibcq);
	unsigned long flags;
	int n = 0;

	spin_lock_irqsave(&hca->lock, flags);
	while (n < entries && send_is_ready(hca, cq))
		complete_send(cq, &wc[n++]);
	while (n < entries && recv_is_ready(cq))
		complete_recv(cq, &wc[n++]);
	spin_unlock_irqrestore(&hca->lock, flags);
	return n;
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags notify)
{
	struct mock *hca = to_mock(cq->device);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&hca->lock, flags);
	missed = send_is_ready(hca, to_cq(cq)) || recv_is_ready(to_cq(cq));
	spin_unlock_irqrestore(&hca->lock, flags);
	return missed && notify & IB_CQ_REPORT_MISSED_EVENTS;
}

static const struct ib_device_ops mock_ops = {
	.owner = THIS_MODULE,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.modify_port = modify_port,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.post_send = post_send,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_cq, mock_cq, ib),
};

struct mock *mock_prepare(enum flavour flavour)
{
	struct mock_device *device = ib_alloc_device(mock_device, ib);
	struct mock *hca = case_alloc(sizeof(*hca));
	static u64 guid = 0x0200c0ffee000000;

	REQUIRE(device);
	guid += 0x100;
	hca->guid = guid;
	hca->device = &device->ib;
	hca->flavour = flavour;
	spin_lock_init(&hca->lock);
	INIT_LIST_HEAD(&hca->sent);
	list_add(&hca->list, &mocks);

	device->hca = hca;
	device->ib.node_guid = cpu_to_be64(guid);
	init_device(&device->ib, flavour == MOCK_ROCE ? 1 : MOCK_PORTS, &mock_ops);
	return hca;
}

void mock_plug(struct mock *hca)
{
	if (hca->flavour == MOCK_ROCE) {
		struct net_device *netdev = dev_get_by_name(&init_net, ROCE_NETDEV);

		REQUIRE(netdev);
		CHECK_EQ(ib_device_set_netdev(hca->device, netdev, 1), 0);
		dev_put(netdev);
	}
	REQUIRE(!ib_register_device(hca->device, "mock%d", NULL));
	hca->plugged = true;
}

struct mock *mock_add(enum flavour flavour)
{
	struct mock *hca = mock_prepare(flavour);

	mock_plug(hca);
	return hca;
}

void mock_unplug(struct mock *hca)
{
	mock_hold_completions(hca, false);
	ib_unregister_device(hca->device);
	hca->plugged = false;
	CHECK_EQ(atomic_read(&hca->live_ahs), 0);
}

void mocks_clean_up(void)
{
	struct packet packet;
	struct mock *hca;

	list_for_each_entry(hca, &mocks, list) {
		if (hca->plugged)
			mock_unplug(hca);
		while (mock_take(hca, 0, &packet))
			;
		ib_dealloc_device(hca->device);
	}
	INIT_LIST_HEAD(&mocks);
}

void mock_hold_completions(struct mock *hca, bool hold)
{
	spin_lock_irq(&hca->lock);
	hca->hold_completions = hold;
	for (int port = 1; port <= MOCK_PORTS; port++)
		if (hca->cq[port])
			interrupt(hca->cq[port]);
	spin_unlock_irq(&hca->lock);
}

void mock_receive(const struct packet *packet)
{
	struct packet *copy = kmemdup(packet, sizeof(*packet), GFP_KERNEL | __GFP_NOFAIL);
	struct mock *hca = packet->hca;
	struct mock_cq *cq;

	spin_lock_irq(&hca->lock);
	cq = hca->cq[packet->route.port];
	if (cq) {
		list_add_tail(&copy->list, &cq->arrivals);
		interrupt(cq);
	} else {
		kfree(copy);
	}
	spin_unlock_irq(&hca->lock);
}

bool mock_has_arrivals(struct mock *hca)
{
	bool waiting = false;

	spin_lock_irq(&hca->lock);
	for (int port = 1; port <= MOCK_PORTS; port++)
		waiting |= hca->cq[port] && !list_empty(&hca->cq[port]->arrivals);
	spin_unlock_irq(&hca->lock);
	return waiting;
}

bool mock_take(struct mock *hca, __be16 attr_id, struct packet *packet)
{
	struct packet *sent;
	bool found = false;

	spin_lock_irq(&hca->lock);
	list_for_each_entry(sent, &hca->sent, list) {
		found = !attr_id || sent->hdr.attr_id == attr_id;
		if (found) {
			list_del(&sent->list);
			*packet = *sent;
			kfree(sent);
			break;
		}
	}
	spin_unlock_irq(&hca->lock);
	return found;
}

bool mocks_take(struct packet *packet)
{
	struct mock *hca;

	list_for_each_entry(hca, &mocks, list)
		if (mock_take(hca, 0, packet))
			return true;
	return false;
}

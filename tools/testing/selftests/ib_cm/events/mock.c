// SPDX-License-Identifier: GPL-2.0
/*
 * An HCA that uses the hook, with just enough verbs for the MAD layer. It reads
 * PortInfo without the hook's masks, so that a wrong one shows.
 */
#include <linux/delay.h>
#include <linux/module.h>

#include "../mock_verbs.h"
#include "selftest.h"

struct mock_cq {
	struct ib_cq ib;
	struct list_head sends;
};

struct send {
	struct list_head node;
	struct ib_wc wc;
	struct mock_ah *ah;
};

#define to_mock(device)	container_of(device, struct mock, ib)
#define to_cq(cq)	container_of(cq, struct mock_cq, ib)

static void set_port_info(struct mock *hca, u32 port, struct ib_smp *smp)
{
	struct ib_port_info *info = &hca->ports[port].info;
	struct ib_event event = {
		.device = &hca->ib,
		.element.port_num = port,
		.event = IB_EVENT_LID_CHANGE,
	};
	__be16 old_lid = info->lid;

	memcpy(info, smp->data, sizeof(*info));
	info->clientrereg_resv_subnetto &= ~REREGISTER_BIT;
	if (hca->quirks.keeps_lid)
		info->lid = old_lid;
	if (hca->quirks.raises_lid_change && info->lid != old_lid)
		ib_dispatch_event(&event);
	memcpy(smp->data, info, sizeof(*info));
}

/*
 * The firmware takes anything for a SET, carries it out and says so. That leaves
 * the hook's own checks as the only thing between a bad MAD and an event.
 */
static int firmware(struct mock *hca, u32 port, struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod);
	u16 block = modifier;

	if (smp->mgmt_class == IB_MGMT_CLASS_PERF_MGMT)
		return IB_MAD_RESULT_FAILURE;

	CHECK_EQ(atomic_inc_return(&hca->mads_in_firmware), 1);
	if (hca->quirks.slow)
		msleep(20);
	if (smp->attr_id != IB_SMP_ATTR_PKEY_TABLE) {
		smp->attr_id = IB_SMP_ATTR_PORT_INFO;
		/* Asked about the other port, it only reports. */
		if ((u8)modifier && (u8)modifier != port)
			memcpy(smp->data, &hca->ports[1].info, sizeof(struct ib_port_info));
		else
			set_port_info(hca, port, smp);
	} else if (block < 2) {
		memcpy(&hca->ports[port].pkeys[block * PKEYS_PER_BLOCK], smp->data,
		       sizeof(smp->data));
	}
	atomic_dec(&hca->mads_in_firmware);

	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status = IB_SMP_DIRECTION;
	else
		ib_init_query_mad(smp);
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (hca->quirks.edit_reply)
		hca->quirks.edit_reply(smp);
	return hca->quirks.overrides_result ? hca->quirks.result :
	       IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int process_mad(struct ib_device *device, int flags, ib_port_num_t port,
		       const struct ib_wc *in_wc, const struct ib_grh *in_grh,
		       const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	struct mock *hca = to_mock(device);
	struct mthca_events_set *set;
	int result;

	set = mthca_events_before(hca->ports[port].hook, in_wc, in);
	*out = *in;
	result = firmware(hca, port, (struct ib_smp *)out);
	mthca_events_after(set, result, out);
	return result;
}

/* Only once, so that ib_core can still reload its cache. */
static int query_error(struct ib_device *device)
{
	return xchg(&to_mock(device)->quirks.query_error, 0);
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	offer_local_dma_lkey(attr);
	return 0;
}

static int query_port(struct ib_device *device, ib_port_num_t port, struct ib_port_attr *attr)
{
	const struct ib_port_info *info = &to_mock(device)->ports[port].info;

	attr->state = IB_PORT_ACTIVE;
	attr->lid = be16_to_cpu(info->lid);
	attr->lmc = info->mkeyprot_resv_lmc & 7;
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 15;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = MOCK_PKEYS;
	return query_error(device);
}

static int query_gid(struct ib_device *device, ib_port_num_t port, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = to_mock(device)->ports[port].info.gid_prefix;
	gid->global.interface_id = cpu_to_be64(port);
	return 0;
}

static int query_pkey(struct ib_device *device, ib_port_num_t port, u16 index, u16 *pkey)
{
	if (!CHECK(index < MOCK_PKEYS))
		return -EINVAL;
	*pkey = be16_to_cpu(to_mock(device)->ports[port].pkeys[index]);
	return query_error(device);
}

static int get_port_immutable(struct ib_device *device, ib_port_num_t port,
			      struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable){
		.gid_tbl_len = 1,
		.pkey_tbl_len = MOCK_PKEYS,
		/* With no SA, whose queries would count as our sends */
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SA,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static int enable_driver(struct ib_device *device)
{
	struct mock *hca = to_mock(device);

	if (hca->while_registering)
		hca->while_registering(hca);
	return 0;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init,
		     struct ib_udata *udata)
{
	struct mock *hca = to_mock(ah->device);

	if (hca->quirks.create_ah_error)
		return hca->quirks.create_ah_error;
	to_ah(ah)->attr = *init->ah_attr;
	atomic_inc(&hca->live_ahs);
	atomic_inc(&hca->created_ahs);
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	might_sleep_if(flags & RDMA_DESTROY_AH_SLEEPABLE);
	CHECK_EQ(atomic_read(&to_ah(ah)->sends), 0);
	atomic_dec(&to_mock(ah->device)->live_ahs);
	return 0;
}

static void interrupt(struct mock *hca)
{
	lockdep_assert_held(&hca->lock);

	if (hca->send_cq && !hca->quirks.holds_completions)
		hca->send_cq->comp_handler(hca->send_cq, hca->send_cq->cq_context);
}

static void capture(struct mock *hca, struct ib_qp *qp, const struct ib_ud_wr *wr)
{
	const struct ib_sge *sge = wr->wr.sg_list;
	u8 *to = (u8 *)&hca->last_sent.smp;

	if (CHECK_EQ(sge[0].length + sge[1].length, sizeof(struct ib_smp))) {
		memcpy(to, (void *)(uintptr_t)sge[0].addr, sge[0].length);
		memcpy(to + sge[0].length, (void *)(uintptr_t)sge[1].addr, sge[1].length);
	}
	CHECK(wr->ah->pd == qp->pd);
	hca->last_sent.to = to_ah(wr->ah)->attr;
	hca->last_sent.qp_type = qp->qp_type;
	hca->last_sent.port = port_of(qp);
	hca->last_sent.remote_qpn = wr->remote_qpn;
	hca->nr_sent++;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad)
{
	struct mock *hca = to_mock(qp->device);
	unsigned long flags;
	struct send *send;

	if (hca->quirks.post_send_error)
		return hca->quirks.post_send_error;
	send = kzalloc(sizeof(*send), GFP_ATOMIC);
	if (!send)
		return -ENOMEM;
	send->wc = (struct ib_wc){ .wr_cqe = wr->wr_cqe, .opcode = IB_WC_SEND, .qp = qp };
	send->ah = to_ah(ud_wr(wr)->ah);
	atomic_inc(&send->ah->sends);

	spin_lock_irqsave(&hca->lock, flags);
	capture(hca, qp, ud_wr(wr));
	list_add_tail(&send->node, &to_cq(qp->send_cq)->sends);
	hca->send_cq = qp->send_cq;
	interrupt(hca);
	spin_unlock_irqrestore(&hca->lock, flags);
	return 0;
}

static int poll_cq(struct ib_cq *cq, int entries, struct ib_wc *wc)
{
	struct mock *hca = to_mock(cq->device);
	struct send *send, *next;
	int n = 0;

	spin_lock_irq(&hca->lock);
	list_for_each_entry_safe(send, next, &to_cq(cq)->sends, node) {
		if (n == entries || hca->quirks.holds_completions)
			break;
		wc[n++] = send->wc;
		atomic_dec(&send->ah->sends);
		list_del(&send->node);
		kfree(send);
	}
	spin_unlock_irq(&hca->lock);
	return n;
}

static void init_cq(struct ib_cq *cq)
{
	INIT_LIST_HEAD(&to_cq(cq)->sends);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	CHECK(list_empty(&to_cq(cq)->sends));
	return 0;
}

/* Every completion interrupts, so none is ever missed. */
static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags notify)
{
	return 0;
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init,
		     struct ib_udata *udata)
{
	port_of(qp) = init->port_num;
	qp->qp_num = init->qp_type == IB_QPT_GSI;
	return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	return 0;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad)
{
	return 0;
}

static const struct ib_device_ops mock_ops = {
	.owner = THIS_MODULE,
	.process_mad = process_mad,
	.query_device = query_device,
	.query_port = query_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.get_port_immutable = get_port_immutable,
	.enable_driver = enable_driver,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.post_send = post_send,
	.poll_cq = poll_cq,
	.destroy_cq = destroy_cq,
	.req_notify_cq = req_notify_cq,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_cq, mock_cq, ib),
};

/* Returns an HCA that is ready to be registered, or NULL. */
struct mock *mock_create(void)
{
	struct mock *hca = ib_alloc_device(mock, ib);

	if (!hca)
		return NULL;
	spin_lock_init(&hca->lock);
	init_device(&hca->ib, MOCK_PORTS, &mock_ops);

	for (u32 num = 1; num <= MOCK_PORTS; num++) {
		struct mthca_events *hook = mthca_events_create(&hca->ib, num);
		struct mock_port *port = &hca->ports[num];

		if (IS_ERR(hook)) {
			mock_destroy(hca);
			return NULL;
		}
		port->hook = hook;
		port->info.gid_prefix = cpu_to_be64(MOCK_PREFIX);
		port->info.lid = cpu_to_be16(MOCK_LID * num);
		port->pkeys[0] = cpu_to_be16(0xffff);
	}
	return hca;
}

void mock_destroy(struct mock *hca)
{
	if (ib_device_try_get(&hca->ib)) {
		ib_device_put(&hca->ib);
		mock_release_completions(hca);
		ib_unregister_device(&hca->ib);
	}
	CHECK_EQ(atomic_read(&hca->live_ahs), 0);
	for (u32 num = 1; num <= MOCK_PORTS; num++)
		mthca_events_destroy(hca->ports[num].hook);
	ib_dealloc_device(&hca->ib);
}

void mock_release_completions(struct mock *hca)
{
	spin_lock_irq(&hca->lock);
	hca->quirks.holds_completions = false;
	interrupt(hca);
	spin_unlock_irq(&hca->lock);
}

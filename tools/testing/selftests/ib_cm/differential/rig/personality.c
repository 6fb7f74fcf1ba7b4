// SPDX-License-Identifier: GPL-2.0
/*
 * Soft-RoCE with the manners of a real driver. Clients learn of a device in
 * the order of their loading, so ib_cm only ever sees the changed one.
 */

#include <linux/atomic.h>
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "rig.h"

/* As a header's first byte, it claims IPv6. */
#define RUBBISH		0x6b
#define NO_VLAN		0xffff

static struct personality {
	/* These two take effect when the device is added. */
	bool zero_guid;
	u32 max_ah;

	u32 byte_len;
	bool no_header_type;
	bool vlan_always;
	bool vlan_never;
	bool with_smac;
	bool unwritten_grh;
	bool unwritten_lid;
	u32 handle_us;
	bool no_handles;
	bool no_atomic_handles;
	u32 eagain_percent;

	atomic_t handles;
	atomic_t handles_at_removal;
	atomic_t handles_refused;
	atomic_t handles_on_deleted_gids;
	atomic_t worker_spins;
	atomic_t failed_sends;
	atomic_t qp_errors;
} personalities[SIDES];

/* Soft-RoCE's own, which are the same for all its devices */
static struct {
	int (*create_ah)(struct ib_ah *ah, struct rdma_ah_init_attr *attr, struct ib_udata *udata);
	int (*destroy_ah)(struct ib_ah *ah, u32 flags);
	int (*post_send)(struct ib_qp *qp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr);
	int (*post_recv)(struct ib_qp *qp, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);
	int (*poll_cq)(struct ib_cq *cq, int entries, struct ib_wc *wcs);
} real;
/* From a receive's ib_cqe to its buffer. It is 0 until one has been reposted. */
static long to_buffer;

static struct personality *personality_of(const struct ib_device *device)
{
	return &personalities[side_of(dev_name(&device->dev))];
}

static void wait_for_firmware(struct personality *p, bool sleepable)
{
	u32 us = READ_ONCE(p->handle_us);
	ktime_t end;
	int i;

	if (!us)
		return;
	if (sleepable) {
		usleep_range(us, us + 1);
		return;
	}
	if (!in_task() || current_work())
		atomic_inc(&p->worker_spins);
	/* An emulator takes far longer over udelay(), which keeps reading the clock. */
	for (end = ktime_add_us(ktime_get(), us); ktime_get() < end;)
		for (i = 0; i < 2000; i++)
			barrier();
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *attr,
		     struct ib_udata *udata)
{
	bool sleepable = attr->flags & RDMA_CREATE_AH_SLEEPABLE;
	struct personality *p = personality_of(ah->device);
	int err = -ENOMEM;

	if (rdma_read_gid_l2_fields(ah->sgid_attr, NULL, NULL))
		atomic_inc(&p->handles_on_deleted_gids);
	if (atomic_inc_return(&p->handles) > ah->device->attrs.max_ah ||
	    p->no_handles || (p->no_atomic_handles && !sleepable)) {
		atomic_inc(&p->handles_refused);
	} else {
		wait_for_firmware(p, sleepable);
		err = real.create_ah(ah, attr, udata);
	}
	if (err)
		atomic_dec(&p->handles);
	return err;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	struct personality *p = personality_of(ah->device);

	wait_for_firmware(p, flags & RDMA_DESTROY_AH_SLEEPABLE);
	atomic_dec(&p->handles);
	return real.destroy_ah(ah, flags);
}

/* A software device's DMA addresses are the kernel's own. */
static void *buffer_of(const struct ib_sge *sge)
{
	return (void *)(uintptr_t)sge->addr;
}

/* The MAD layer posts one request at a time, with the header apart. */
static bool is_refused(struct personality *p, const struct ib_send_wr *wr)
{
	struct message msg;

	return p->eagain_percent && wr->num_sge == 2 &&
	       message_parse(&msg, buffer_of(&wr->sg_list[0]), buffer_of(&wr->sg_list[1])) &&
	       message_draw(&msg, p - personalities, AT_THE_POST).random % 100 <
	       p->eagain_percent;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct personality *p = personality_of(qp->device);
	int err = -EAGAIN;

	if (qp->qp_type == IB_QPT_GSI && is_refused(p, wr))
		*bad_wr = wr;
	else
		err = real.post_send(qp, wr, bad_wr);
	if (err)
		atomic_inc(&p->failed_sends);
	return err;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	if (qp->qp_type == IB_QPT_GSI)
		WRITE_ONCE(to_buffer, buffer_of(wr->sg_list) - (void *)wr->wr_cqe);
	return real.post_recv(qp, wr, bad_wr);
}

static void disguise(const struct personality *p, struct ib_wc *wc)
{
	long offset = READ_ONCE(to_buffer);

	if (p->byte_len)
		wc->byte_len = p->byte_len;
	if (p->unwritten_grh && offset && wc->network_hdr_type == RDMA_NETWORK_IPV4)
		memset((void *)wc->wr_cqe + offset, RUBBISH,
		       sizeof_field(union rdma_network_hdr, reserved));
	if (p->no_header_type) {
		wc->wc_flags &= ~IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = RUBBISH;
	}
	if (p->vlan_always && !(wc->wc_flags & IB_WC_WITH_VLAN)) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = NO_VLAN;
	}
	if (p->vlan_never)
		wc->wc_flags &= ~IB_WC_WITH_VLAN;
	if (!(wc->wc_flags & IB_WC_WITH_VLAN))
		wc->vlan_id = RUBBISH;
	if (p->with_smac) {
		/* The suite gives each side this address. */
		wc->wc_flags |= IB_WC_WITH_SMAC;
		u64_to_ether_addr(0x020000000001 + !(p - personalities), wc->smac);
	}
	if (p->unwritten_lid) {
		wc->sl = RUBBISH;
		wc->slid = RUBBISH;
		wc->dlid_path_bits = RUBBISH;
	}
}

static int poll_cq(struct ib_cq *cq, int entries, struct ib_wc *wcs)
{
	struct personality *p = personality_of(cq->device);
	int count = real.poll_cq(cq, entries, wcs);
	struct ib_wc *wc;

	for (wc = wcs; wc < wcs + count; wc++) {
		if (wc->status == IB_WC_SUCCESS) {
			if (wc->opcode == IB_WC_RECV)
				disguise(p, wc);
			continue;
		}
		/* A flushed receive counts too: sends fail from then on. */
		atomic_inc(&p->failed_sends);
		if (wc->status != IB_WC_WR_FLUSH_ERR)
			atomic_inc(&p->qp_errors);
	}
	return count;
}

static int add_device(struct ib_device *device)
{
	struct personality *p;

	if (device->ops.driver_id != RDMA_DRIVER_RXE ||
	    side_of(dev_name(&device->dev)) == SIDES)
		return -EOPNOTSUPP;
	p = personality_of(device);
	if (p->zero_guid)
		device->node_guid = 0;
	if (p->max_ah)
		device->attrs.max_ah = p->max_ah;
	real.create_ah = xchg(&device->ops.create_ah, create_ah);
	real.destroy_ah = xchg(&device->ops.destroy_ah, destroy_ah);
	real.post_send = xchg(&device->ops.post_send, post_send);
	real.post_recv = xchg(&device->ops.post_recv, post_recv);
	real.poll_cq = xchg(&device->ops.poll_cq, poll_cq);
	return 0;
}

/* By now ib_cm has let go of the device. */
static void remove_device(struct ib_device *device, void *unused)
{
	struct personality *p = personality_of(device);

	atomic_add(atomic_read(&p->handles), &p->handles_at_removal);
	sriov_forget(p - personalities);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

/* There is no device. */
void personality_reset(void)
{
	memset(personalities, 0, sizeof(personalities));
}

#define ADD_FILE(type, name)	debugfs_create_##type(#name, 0600, dir, &p->name)

static void add_files(struct dentry *dir, struct personality *p)
{
	ADD_FILE(bool, zero_guid);
	ADD_FILE(u32, max_ah);
	ADD_FILE(u32, byte_len);
	ADD_FILE(bool, no_header_type);
	ADD_FILE(bool, vlan_always);
	ADD_FILE(bool, vlan_never);
	ADD_FILE(bool, with_smac);
	ADD_FILE(bool, unwritten_grh);
	ADD_FILE(bool, unwritten_lid);
	ADD_FILE(u32, handle_us);
	ADD_FILE(bool, no_handles);
	ADD_FILE(bool, no_atomic_handles);
	ADD_FILE(u32, eagain_percent);
	ADD_FILE(atomic_t, handles);
	ADD_FILE(atomic_t, handles_at_removal);
	ADD_FILE(atomic_t, handles_refused);
	ADD_FILE(atomic_t, handles_on_deleted_gids);
	ADD_FILE(atomic_t, worker_spins);
	ADD_FILE(atomic_t, failed_sends);
	ADD_FILE(atomic_t, qp_errors);
}

int personality_init(struct dentry *const *sides)
{
	unsigned int side;

	for (side = 0; side < SIDES; side++)
		add_files(sides[side], &personalities[side]);
	return ib_register_client(&client);
}

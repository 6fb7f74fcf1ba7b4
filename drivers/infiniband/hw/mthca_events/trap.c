// SPDX-License-Identifier: GPL-2.0
/* The subnet manager's address handle, and the traps that go through it. */

#include <linux/export.h>
#include <linux/kref.h>
#include <linux/slab.h>

#include "hook.h"

/* A trap holds a reference until it completes: the HCA may read the handle. */
struct sm_address {
	struct kref ref;
	struct ib_ah *ah;
	u16 lid;
	u8 sl;
};

static struct sm_address *create_address(struct mthca_events *hook, u16 lid, u8 sl)
{
	struct rdma_ah_attr attr = {
		.type = rdma_ah_find_type(hook->device, hook->port_num),
	};
	struct sm_address *sm;
	struct ib_ah *ah;

	lockdep_assert_held(&hook->set_lock);

	rdma_ah_set_port_num(&attr, hook->port_num);
	rdma_ah_set_dlid(&attr, lid);
	rdma_ah_set_sl(&attr, sl);
	ah = rdma_create_ah(hook->agent->qp->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		return ERR_CAST(ah);

	sm = kmalloc(sizeof(*sm), GFP_KERNEL);
	if (!sm) {
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&sm->ref);
	sm->ah = ah;
	sm->lid = lid;
	sm->sl = sl;
	return sm;
}

static void free_address(struct kref *ref)
{
	struct sm_address *sm = container_of(ref, struct sm_address, ref);

	rdma_destroy_ah(sm->ah, RDMA_DESTROY_AH_SLEEPABLE);
	kfree(sm);
}

static void set_route(struct mthca_events *hook, struct ib_mad_agent *agent,
		      struct sm_address *sm)
{
	lockdep_assert_held(&hook->set_lock);

	spin_lock_irq(&hook->trap_lock);
	hook->agent = agent;
	swap(hook->sm, sm);
	spin_unlock_irq(&hook->trap_lock);
	if (sm)
		kref_put(&sm->ref, free_address);
}

static bool is_unicast(u16 lid)
{
	return lid && lid < be16_to_cpu(IB_MULTICAST_LID_BASE);
}

/* After a failure no trap is sent, and the next PortInfo SET tries again. */
void mthca_traps_follow_sm(struct mthca_events *hook, u16 lid, u8 sl)
{
	struct sm_address *sm = hook->sm;

	lockdep_assert_held(&hook->set_lock);

	if (!hook->agent || (sm && sm->lid == lid && sm->sl == sl))
		return;

	sm = is_unicast(lid) ? create_address(hook, lid, sl) : NULL;
	if (IS_ERR(sm)) {
		ibdev_warn_ratelimited(hook->device,
				       "port %u sends no traps: no address handle for LID %#x: %pe\n",
				       hook->port_num, lid, sm);
		sm = NULL;
	}
	set_route(hook, hook->agent, sm);
}

/* The MAD layer calls this in process context. */
static void trap_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct sm_address *sm = wc->send_buf->context[0];

	kref_put(&sm->ref, free_address);
	ib_free_send_mad(wc->send_buf);
}

static int post_trap(struct mthca_events *hook, const struct ib_smp *trap)
{
	struct sm_address *sm = hook->sm;
	struct ib_mad_send_buf *buf;
	int err;

	lockdep_assert_held(&hook->trap_lock);

	if (!sm)
		return -ENOTCONN;
	buf = ib_create_send_mad(hook->agent, 0, 0, 0, IB_MGMT_MAD_HDR,
				 IB_MGMT_MAD_DATA, GFP_ATOMIC,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return PTR_ERR(buf);

	memcpy(buf->mad, trap, sizeof(*trap));
	buf->ah = sm->ah;
	buf->context[0] = sm;
	kref_get(&sm->ref);
	err = ib_post_send_mad(buf, NULL);
	if (err) {
		/* Never the last reference, so this does not sleep. */
		kref_put(&sm->ref, free_address);
		ib_free_send_mad(buf);
	}
	return err;
}

int mthca_events_send_trap(struct mthca_events *hook, const struct ib_smp *trap)
{
	unsigned long flags;
	int err;

	if (!smp_is_trap(trap))
		return -EINVAL;

	spin_lock_irqsave(&hook->trap_lock, flags);
	err = post_trap(hook, trap);
	spin_unlock_irqrestore(&hook->trap_lock, flags);
	return err;
}
EXPORT_SYMBOL_GPL(mthca_events_send_trap);

int mthca_traps_start(struct mthca_events *hook)
{
	struct ib_mad_agent *agent;
	struct ib_port_attr attr;

	agent = ib_register_mad_agent(hook->device, hook->port_num, IB_QPT_SMI,
				      NULL, 0, trap_sent, NULL, NULL, 0);
	if (IS_ERR(agent))
		return PTR_ERR(agent);

	mutex_lock(&hook->set_lock);
	set_route(hook, agent, NULL);
	/* The subnet manager may have come before us, and need not come again. */
	if (!ib_query_port(hook->device, hook->port_num, &attr))
		mthca_traps_follow_sm(hook, attr.sm_lid, attr.sm_sl);
	mutex_unlock(&hook->set_lock);
	return 0;
}

void mthca_traps_stop(struct mthca_events *hook)
{
	struct ib_mad_agent *agent;

	mutex_lock(&hook->set_lock);
	agent = hook->agent;
	set_route(hook, NULL, NULL);
	mutex_unlock(&hook->set_lock);

	/* This waits for posted traps, which may complete behind a SET. */
	if (agent)
		ib_unregister_mad_agent(agent);
}

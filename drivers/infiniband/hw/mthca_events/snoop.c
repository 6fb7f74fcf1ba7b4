// SPDX-License-Identifier: GPL-2.0
/* From a SET to events: compare the port as it was with the port's reply. */

#include <linux/export.h>
#include <linux/preempt.h>
#include <linux/string.h>

#include "compat/rdma.h"
#include "hook.h"

#define PORT_CHANGES	(BIT(IB_EVENT_GID_CHANGE) | BIT(IB_EVENT_LID_CHANGE) | \
			 BIT(IB_EVENT_SM_CHANGE))

/* What changed comes before the request to act on it. */
static const enum ib_event_type dispatch_order[] = {
	IB_EVENT_GID_CHANGE,
	IB_EVENT_PKEY_CHANGE,
	IB_EVENT_LID_CHANGE,
	IB_EVENT_SM_CHANGE,
	IB_EVENT_CLIENT_REREGISTER,
};

/* The driver is asked because ib_core's cache may lag behind the last SET. */
static int read_port(struct mthca_events *hook, struct smp_port *port)
{
	struct ib_device *device = hook->device;
	struct ib_port_attr attr;
	union ib_gid gid;
	int err;

	err = ib_query_port(device, hook->port_num, &attr);
	if (err)
		return err;
	err = device->ops.query_gid(device, hook->port_num, 0, &gid);
	if (err)
		return err;

	*port = (struct smp_port){
		.gid_prefix = be64_to_cpu(gid.global.subnet_prefix),
		.lid = attr.lid,
		.sm_lid = attr.sm_lid,
		.lmc = attr.lmc,
		.sm_sl = attr.sm_sl,
	};
	return 0;
}

static int read_pkeys(struct mthca_events *hook, struct mthca_events_set *set)
{
	int table_len = ib_port_immutable_read(hook->device, hook->port_num)->pkey_tbl_len;
	int first = set->request.block * SMP_PKEYS_PER_BLOCK;
	unsigned int i;
	int err = 0;

	set->nr_pkeys = clamp(table_len - first, 0, SMP_PKEYS_PER_BLOCK);
	for (i = 0; i < set->nr_pkeys && !err; i++)
		err = ib_query_pkey(hook->device, hook->port_num, first + i,
				    &set->old_pkeys[i]);
	return err;
}

/* A completion counts room for a GRH. A MAD without one is local, and whole. */
static size_t mad_length(const struct ib_wc *wc)
{
	if (!wc)
		return sizeof(struct ib_mad);
	return wc->byte_len - min_t(u32, wc->byte_len, sizeof(struct ib_grh));
}

struct mthca_events_set *mthca_events_before(struct mthca_events *hook,
					     const struct ib_wc *in_wc,
					     const struct ib_mad *in)
{
	struct mthca_events_set *set = &hook->set;
	struct smp_set request;

	if (!smp_parse_set((const struct ib_smp *)in, mad_length(in_wc),
			   hook->port_num, &request))
		return NULL;

	mutex_lock(&hook->set_lock);
	set->request = request;
	if (request.attribute == SMP_SET_PORT_INFO)
		set->old_known = !read_port(hook, &set->old_port);
	else
		set->old_known = !read_pkeys(hook, set);
	return set;
}
EXPORT_SYMBOL_GPL(mthca_events_before);

static unsigned long port_changes(const struct smp_port *old,
				  const struct smp_port *new)
{
	unsigned long events = 0;

	if (new->gid_prefix != old->gid_prefix)
		events |= BIT(IB_EVENT_GID_CHANGE);
	/* The LMC decides how many LIDs the port has. */
	if (new->lid != old->lid || new->lmc != old->lmc)
		events |= BIT(IB_EVENT_LID_CHANGE);
	if (new->sm_lid != old->sm_lid || new->sm_sl != old->sm_sl)
		events |= BIT(IB_EVENT_SM_CHANGE);
	return events;
}

static unsigned long port_info_was_set(struct mthca_events *hook,
				       const struct ib_smp *reply)
{
	const struct mthca_events_set *set = &hook->set;
	struct smp_port port = smp_parse_port(reply);
	unsigned long events;

	lockdep_assert_held(&hook->set_lock);

	mthca_traps_follow_sm(hook, port.sm_lid, port.sm_sl);
	/* A needless event costs a refresh. A lost one leaves consumers stale. */
	events = set->old_known ? port_changes(&set->old_port, &port) : PORT_CHANGES;
	if (set->request.reregister)
		events |= BIT(IB_EVENT_CLIENT_REREGISTER);
	return events;
}

static unsigned long pkeys_were_set(struct mthca_events *hook,
				    const struct ib_smp *reply)
{
	const struct mthca_events_set *set = &hook->set;
	u16 pkeys[SMP_PKEYS_PER_BLOCK];

	lockdep_assert_held(&hook->set_lock);

	smp_parse_pkeys(reply, pkeys);
	if (set->old_known &&
	    !memcmp(pkeys, set->old_pkeys, set->nr_pkeys * sizeof(*pkeys)))
		return 0;
	return BIT(IB_EVENT_PKEY_CHANGE);
}

static void dispatch(struct mthca_events *hook, unsigned long events)
{
	struct ib_event event = {
		.device = hook->device,
		.element.port_num = hook->port_num,
	};
	size_t i;

	events &= ~READ_ONCE(hook->suppressed);
	/* Each becomes a work item on this CPU, so they start in order. */
	migrate_disable();
	for (i = 0; i < ARRAY_SIZE(dispatch_order); i++) {
		event.event = dispatch_order[i];
		if (events & BIT(event.event))
			ib_dispatch_event(&event);
	}
	migrate_enable();
}

static bool has_reply(int result)
{
	return result > 0 && result & IB_MAD_RESULT_SUCCESS &&
	       result & IB_MAD_RESULT_REPLY;
}

void mthca_events_after(struct mthca_events_set *set, int result,
			const struct ib_mad *out)
{
	const struct ib_smp *reply = (const struct ib_smp *)out;
	struct mthca_events *hook;

	if (!set)
		return;

	hook = container_of(set, struct mthca_events, set);
	if (has_reply(result) && smp_accepts(reply, &set->request))
		dispatch(hook, set->request.attribute == SMP_SET_PORT_INFO ?
			       port_info_was_set(hook, reply) :
			       pkeys_were_set(hook, reply));
	mutex_unlock(&hook->set_lock);
}
EXPORT_SYMBOL_GPL(mthca_events_after);

void mthca_events_suppress(struct mthca_events *hook, unsigned long events)
{
	WRITE_ONCE(hook->suppressed, events);
}
EXPORT_SYMBOL_GPL(mthca_events_suppress);

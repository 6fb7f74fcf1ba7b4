// SPDX-License-Identifier: GPL-2.0
/* The driver's side of subnet management: MADs, port events and trap 144. */

#include "device.h"

#define NOTICE_INFORMATIONAL	4

void ibloop_port_event(struct ibloop_port *port, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &ibloop_hca_of(port)->rdi.ibdev,
		.element.port_num = port->num,
		.event = type,
	};

	ib_dispatch_event(&event);
}

void ibloop_hca_set_events(struct ibloop_hca *hca, enum ibloop_events events)
{
	unsigned long suppressed = events == IBLOOP_EVENTS_HOOK ? 0 : MTHCA_EVENTS_ALL;
	u8 i;

	spin_lock_irq(&ibloop_fabric_lock);
	hca->events = events;
	for (i = 0; i < hca->node.nr_ports; i++)
		mthca_events_suppress(hca->ports[i].hook, suppressed);
	spin_unlock_irq(&ibloop_fabric_lock);
}

static void raise_natively(struct ibloop_port *port, unsigned long events)
{
	/* Consumers must see the new tables before they are asked to act. */
	static const enum ib_event_type order[] = {
		IB_EVENT_GID_CHANGE, IB_EVENT_PKEY_CHANGE, IB_EVENT_LID_CHANGE,
		IB_EVENT_SM_CHANGE, IB_EVENT_CLIENT_REREGISTER,
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(order); i++)
		if (events & BIT(order[i]))
			ibloop_port_event(port, order[i]);
}

/* What a real driver passes to its HCA. Plain success leaves it to an agent. */
static int firmware_process(struct ibloop_port *port, const struct ib_smp *in,
			    struct ib_smp *out)
{
	unsigned long events, flags;

	if (in->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED &&
	    in->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if (!ibloop_sma_handles(in))
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	events = ibloop_sma_answer(port, out);
	if (ibloop_hca_of(port)->events == IBLOOP_EVENTS_NATIVE)
		raise_natively(port, events);
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

int ibloop_process_mad(struct ib_device *ibdev, int flags, ib_port_num_t port_num,
		       const struct ib_wc *in_wc, const struct ib_grh *in_grh,
		       const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	struct ibloop_hca_port *port = ibloop_hca_port(ibdev, port_num);
	struct mthca_events_set *set;
	int result;

	set = mthca_events_before(port->hook, in_wc, in);
	result = firmware_process(&port->link, (const struct ib_smp *)in,
				  (struct ib_smp *)out);
	mthca_events_after(set, result, out);
	return result;
}

/* Returns 1 if the mask has changed, and then fills in @trap. */
static int change_capabilities(struct ibloop_port *port,
			       const struct ib_port_modify *modify,
			       struct ib_smp *trap)
{
	u32 old = be32_to_cpu(port->info.cap_mask);
	u32 new = (old | modify->set_port_cap_mask) & ~modify->clr_port_cap_mask;
	struct ib_mad_notice_attr *notice;

	lockdep_assert_held(&ibloop_fabric_lock);

	if (ibloop_hca_of(port)->refuse_cm &&
	    modify->set_port_cap_mask & IB_PORT_CM_SUP)
		return -EIO;
	if (new == old)
		return 0;

	port->info.cap_mask = cpu_to_be32(new);
	notice = ibloop_trap_init(trap, port, NOTICE_INFORMATIONAL,
				  IB_NOTICE_TRAP_CAP_MASK_CHG);
	notice->details.ntc_144.lid = port->info.lid;
	notice->details.ntc_144.new_cap_mask = port->info.cap_mask;
	return 1;
}

int ibloop_modify_port(struct ib_device *ibdev, ib_port_num_t port_num, int mask,
		       struct ib_port_modify *modify)
{
	struct ibloop_hca_port *port = ibloop_hca_port(ibdev, port_num);
	struct ib_smp trap = {};
	unsigned long flags;
	int changed;

	if (mask)
		return -EOPNOTSUPP;

	spin_lock_irqsave(&ibloop_fabric_lock, flags);
	changed = change_capabilities(&port->link, modify, &trap);
	spin_unlock_irqrestore(&ibloop_fabric_lock, flags);

	/* If there is no subnet manager to tell, the next will read the mask. */
	if (changed > 0)
		mthca_events_send_trap(port->hook, &trap);
	return min(changed, 0);
}

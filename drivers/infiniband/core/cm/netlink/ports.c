// SPDX-License-Identifier: GPL-2.0
/* A dump has one message for each port, with its counters and connect times. */

#include "attrs.h"
#include "family.h"
#include "port/device.h"
#include "port/record.h"

/* With every bucket in use, a port outgrows the page that a dump starts with. */
#define PORT_SIZE	SZ_16K

struct dump {
	unsigned long device;
	u32 port;
};

static struct nlattr *start_counter(struct sk_buff *skb, const char *group,
				    const atomic_long_t *counter)
{
	struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_COUNTER);

	return !nest || nla_put_string(skb, IB_CM_NL_A_GROUP, group) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, atomic_long_read(counter)) ?
	       NULL : nest;
}

static bool put_group(struct sk_buff *skb, struct cm_port *port, unsigned int index)
{
	const struct cm_counter_names *group = &cm_counter_names[index];
	struct nlattr *nest;
	unsigned int i;

	for (i = 0; i < group->count; i++) {
		nest = start_counter(skb, group->folder, cm_counter(&port->counters, index, i));
		if (!nest || nla_put_string(skb, IB_CM_NL_A_NAME, group->files[i]))
			return true;
		nla_nest_end(skb, nest);
	}
	return false;
}

static bool put_rejects(struct sk_buff *skb, const char *group, const atomic_long_t *counters)
{
	struct nlattr *nest;
	u32 reason;

	for (reason = 0; reason < CM_REJ_REASONS; reason++) {
		if (!atomic_long_read(&counters[reason]))
			continue;
		nest = start_counter(skb, group, &counters[reason]);
		if (!nest || nla_put_u32(skb, IB_CM_NL_A_REASON, reason) ||
		    nla_put_string(skb, IB_CM_NL_A_REASON_TEXT, ibcm_reject_msg(reason)))
			return true;
		nla_nest_end(skb, nest);
	}
	return false;
}

static bool put_times(struct sk_buff *skb, struct cm_port *port, bool passive)
{
	struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_CONNECT_TIME);
	const struct cm_times *times = &port->counters.connect_times[passive];
	unsigned int bucket;

	if (!nest || cm_nl_put_role(skb, passive) ||
	    cm_nl_put_u64(skb, IB_CM_NL_A_SUM_US, atomic64_read(&times->sum_us)))
		return true;
	for (bucket = 0; bucket < CM_TIME_BUCKETS; bucket++)
		if (cm_nl_put_bucket(skb, cm_time_bucket_end(bucket, CM_TIME_BUCKET_BITS),
				     atomic_long_read(&times->buckets[bucket])))
			return true;
	return !nla_nest_end(skb, nest);
}

/* The HCA drops these REQs, so this is all that the listener's side has of them. */
static bool put_pkey_violations(struct sk_buff *skb, struct cm_port *port)
{
	struct cm_device *dev = port->dev;
	struct ib_port_attr attr;
	bool known;

	down_read(&dev->removal);
	known = cm_device_running(dev) && !port->roce &&
		!ib_query_port(dev->ibdev, port->num, &attr);
	up_read(&dev->removal);
	return known && nla_put_u32(skb, IB_CM_NL_A_PKEY_VIOLATIONS, attr.bad_pkey_cntr);
}

static bool put_port(struct sk_buff *skb, struct cm_port *port)
{
	struct cm_endpoints endpoints;
	unsigned int group;

	cm_endpoints_of_device(&endpoints, port->dev);
	if (nla_put_string(skb, IB_CM_NL_A_DEVICE, endpoints.device) ||
	    nla_put_u32(skb, IB_CM_NL_A_PORT, port->num))
		return true;
	for (group = 0; group < CM_COUNTER_GROUPS; group++)
		if (put_group(skb, port, group))
			return true;
	return put_rejects(skb, "cm_rx_rejects", port->counters.rejects[false]) ||
	       put_rejects(skb, "cm_tx_rejects", port->counters.rejects[true]) ||
	       put_times(skb, port, false) || put_times(skb, port, true) ||
	       put_pkey_violations(skb, port);
}

static int dump_device(struct sk_buff *skb, struct netlink_callback *cb, struct cm_device *dev)
{
	struct dump *dump = (void *)cb->ctx;

	for (; dump->port < dev->nr_ports; dump->port++) {
		struct cm_port *port = dev->ports[dump->port];
		void *header;

		if (!port)
			continue;
		header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_PORT);
		if (cm_nl_end(skb, header, !header || put_port(skb, port)))
			return skb->len ?: -EMSGSIZE;
	}
	dump->port = 0;
	return 0;
}

int cm_nl_start_ports(struct netlink_callback *cb)
{
	cb->min_dump_alloc = PORT_SIZE;
	return cm_nl_reader_of(cb->skb).sees_all ? 0 : -EPERM;
}

int cm_nl_dump_ports(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump *dump = (void *)cb->ctx;
	unsigned long index = dump->device;
	struct cm_device *dev;
	int ret;

	for (; (dev = cm_device_from(&index)); dump->device = ++index) {
		if (index != dump->device)
			*dump = (struct dump){ .device = index };
		ret = dump_device(skb, cb, dev);
		cm_device_put(dev);
		if (ret)
			return ret;
	}
	return 0;
}

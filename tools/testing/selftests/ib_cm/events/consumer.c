// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer that records the port events of every device. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "selftest.h"

struct watch {
	struct list_head node;
	struct ib_event_handler handler;
};

static LIST_HEAD(watches);
static LIST_HEAD(sightings);
/* Guards both lists. */
static DEFINE_MUTEX(lock);

static const char *const names[] = {
	[IB_EVENT_PORT_ACTIVE] = "PORT_ACTIVE",
	[IB_EVENT_PORT_ERR] = "PORT_ERR",
	[IB_EVENT_LID_CHANGE] = "LID_CHANGE",
	[IB_EVENT_PKEY_CHANGE] = "PKEY_CHANGE",
	[IB_EVENT_SM_CHANGE] = "SM_CHANGE",
	[IB_EVENT_CLIENT_REREGISTER] = "CLIENT_REREGISTER",
	[IB_EVENT_GID_CHANGE] = "GID_CHANGE",
};

/* ib_core caches the LMC and both tables, but no LID. What fails stays zero. */
static void read_port(struct ib_device *device, struct sighting *seen)
{
	struct ib_port_attr attr = {};

	ib_query_port(device, seen->port, &attr);
	seen->lid = attr.lid;
	seen->sm_lid = attr.sm_lid;
	ib_get_cached_lmc(device, seen->port, &seen->lmc);
	rdma_query_gid(device, seen->port, 0, &seen->gid);
	for (int i = 0; i < SEEN_PKEYS; i++)
		ib_get_cached_pkey(device, seen->port, i, &seen->pkeys[i]);
}

static void record(struct ib_event_handler *handler, struct ib_event *event)
{
	struct sighting *seen;

	if (event->event >= ARRAY_SIZE(names) || !names[event->event])
		return;

	seen = kzalloc(sizeof(*seen), GFP_KERNEL | __GFP_NOFAIL);
	strscpy(seen->device, dev_name(&event->device->dev), sizeof(seen->device));
	seen->port = event->element.port_num;
	seen->event = event->event;
	read_port(event->device, seen);

	mutex_lock(&lock);
	list_add_tail(&seen->node, &sightings);
	mutex_unlock(&lock);
}

/* Waits for every event that has been dispatched so far. */
void consumer_settle(void)
{
	flush_workqueue(ib_wq);
}

bool consumer_take(struct sighting *seen)
{
	struct sighting *first;

	mutex_lock(&lock);
	first = list_first_entry_or_null(&sightings, struct sighting, node);
	if (first) {
		list_del(&first->node);
		*seen = *first;
	}
	mutex_unlock(&lock);
	kfree(first);
	return first;
}

int consumer_show(struct seq_file *seq, void *unused)
{
	struct sighting seen;

	consumer_settle();
	while (consumer_take(&seen)) {
		seq_printf(seq, "%s %u %s lid=%u sm_lid=%u gid=%pI6 pkeys=",
			   seen.device, seen.port, names[seen.event], seen.lid,
			   seen.sm_lid, seen.gid.raw);
		for (int i = 0; i < SEEN_PKEYS; i++)
			if (seen.pkeys[i])
				seq_printf(seq, "%04x,", seen.pkeys[i]);
		seq_putc(seq, '\n');
	}
	return 0;
}

/* Returns NULL, or a device for ib_device_put(). */
struct ib_device *consumer_get_device(const char *name)
{
	struct ib_device *found = NULL;
	struct watch *watch;

	mutex_lock(&lock);
	list_for_each_entry(watch, &watches, node) {
		struct ib_device *device = watch->handler.device;

		if (!strcmp(dev_name(&device->dev), name) && ib_device_try_get(device))
			found = device;
	}
	mutex_unlock(&lock);
	return found;
}

static int add_device(struct ib_device *device)
{
	struct watch *watch = kzalloc(sizeof(*watch), GFP_KERNEL);

	if (!watch)
		return -ENOMEM;
	INIT_IB_EVENT_HANDLER(&watch->handler, device, record);
	ib_register_event_handler(&watch->handler);
	ib_set_client_data(device, &consumer, watch);

	mutex_lock(&lock);
	list_add(&watch->node, &watches);
	mutex_unlock(&lock);
	return 0;
}

static void remove_device(struct ib_device *device, void *client_data)
{
	struct watch *watch = client_data;

	mutex_lock(&lock);
	list_del(&watch->node);
	mutex_unlock(&lock);

	ib_unregister_event_handler(&watch->handler);
	kfree(watch);
}

struct ib_client consumer = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

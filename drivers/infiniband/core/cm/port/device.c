// SPDX-License-Identifier: GPL-2.0
/* The CM is a client of each device, and has a MAD agent on each port that supports it. */

#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "ah.h"
#include "device.h"
#include "nexthop.h"
#include "queue.h"
#include "rx.h"
#include "soft_roce.h"
#include "sysfs.h"

struct cm_upcalls cm_upcalls __ro_after_init;
struct workqueue_struct *cm_wq;

static struct ib_client cm_client;
/* The running devices are kept by the index of their ib_device. */
static DEFINE_XARRAY(devices);

static void free_port(struct cm_port *port)
{
	if (!port)
		return;
	kfree(port->queues);
	kfree(port->ahs);
	kfree(port->nexthops);
	kfree(port->soft_roce);
	kfree(port);
}

static void free_device(struct kref *ref)
{
	struct cm_device *dev = container_of(ref, struct cm_device, ref);
	u32 num;

	for (num = 0; num < dev->nr_ports; num++)
		free_port(dev->ports[num]);
	kfree_rcu(dev, rcu);
}

void cm_device_put(struct cm_device *dev)
{
	kref_put(&dev->ref, free_device);
}

/* Returns NULL for a device that we do not serve. */
struct cm_device *cm_device_get(struct ib_device *ibdev)
{
	struct cm_device *dev;

	rcu_read_lock();
	dev = ib_get_client_data(ibdev, &cm_client);
	if (dev && !kref_get_unless_zero(&dev->ref))
		dev = NULL;
	rcu_read_unlock();
	return dev;
}

/* Returns a reference to the first device from @index on, and leaves its index. */
struct cm_device *cm_device_from(unsigned long *index)
{
	struct cm_device *dev;

	xa_lock(&devices);
	dev = xa_find(&devices, index, ULONG_MAX, XA_PRESENT);
	if (dev)
		kref_get(&dev->ref);
	xa_unlock(&devices);
	return dev;
}

/* The caller is sysfs, whose files exist only while the port does. */
struct cm_port *cm_port_of(struct ib_device *ibdev, u32 num)
{
	return cm_device_port(ib_get_client_data(ibdev, &cm_client), num);
}

/* Returns 0 if the port's table has no such entry. */
u16 cm_port_pkey(const struct cm_port *port, u16 index)
{
	u16 pkey;

	return ib_get_cached_pkey(port->dev->ibdev, port->num, index, &pkey) ? 0 : pkey;
}

static void flush_caches(struct cm_port *port)
{
	cm_nexthop_cache_flush(port);
	cm_ah_cache_flush(port);
}

static void expire_caches(struct work_struct *work)
{
	flush_caches(container_of(work, struct cm_port, expiry.work));
}

void cm_port_expire_later(struct cm_port *port)
{
	queue_delayed_work(cm_wq, &port->expiry, CM_CACHE_LIFETIME);
}

static void read_lid(struct cm_port *port)
{
	struct ib_port_attr attr;

	if (!port->roce && !ib_query_port(port->dev->ibdev, port->num, &attr))
		WRITE_ONCE(port->lid, attr.lid);
}

/* ib_core calls this from a workqueue, after updating its own tables. */
static void handle_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cm_device *dev = container_of(handler, struct cm_device, events);
	struct cm_port *port;

	switch (event->event) {
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		port = cm_device_port(dev, event->element.port_num);
		if (port) {
			cm_nexthops_outdate();
			flush_caches(port);
			read_lid(port);
			cm_soft_roce_check(port);
		}
		break;
	default:
		break;
	}
}

static int set_cm_capability(struct cm_port *port, bool supported)
{
	struct ib_port_modify modify = {
		.set_port_cap_mask = supported ? IB_PORT_CM_SUP : 0,
		.clr_port_cap_mask = supported ? 0 : IB_PORT_CM_SUP,
	};

	return ib_modify_port(port->dev->ibdev, port->num, 0, &modify);
}

static struct ib_mad_agent *register_agent(struct cm_port *port, bool with_get)
{
	struct ib_mad_reg_req request = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};

	__set_bit(IB_MGMT_METHOD_SEND, request.method_mask);
	__assign_bit(IB_MGMT_METHOD_GET, request.method_mask, with_get);
	return ib_register_mad_agent(port->dev->ibdev, port->num, IB_QPT_GSI, &request, 0,
				     cm_tx_completed, cm_rx_received, port, 0);
}

static int start_port(struct cm_port *port)
{
	int err;

	port->agent = register_agent(port, true);
	/* The stock module leaves Gets to any program that wants them, so one may have them. */
	if (port->agent == ERR_PTR(-EINVAL))
		port->agent = register_agent(port, false);
	if (IS_ERR(port->agent))
		return PTR_ERR(port->agent);
	port->local.hi_tid = port->agent->hi_tid;

	err = cm_sysfs_add(port);
	if (err)
		goto unregister;
	err = set_cm_capability(port, true);
	if (err)
		goto remove_counters;
	return 0;

remove_counters:
	cm_sysfs_remove(port);
unregister:
	ib_unregister_mad_agent(port->agent);
	cm_intake_flush(&port->intake);
	return err;
}

/* The device no longer runs, and no id keeps a request. */
static void stop_port(struct cm_port *port)
{
	set_cm_capability(port, false);
	cm_sysfs_remove(port);
	/* The queues may have been waiting for a restart of QP 1 that will not come. */
	cm_queues_start(port);
	/* Closing the cache waits for every send, since each uses one of its entries. */
	cm_ah_cache_close(port);
	cm_queues_stop(port);
	cm_soft_roce_stop(port);
	ib_unregister_mad_agent(port->agent);
	cm_intake_flush(&port->intake);
	cm_nexthop_cache_drain(port);
	cancel_delayed_work_sync(&port->expiry);
	cm_nexthop_cache_flush(port);
}

static int add_port(struct cm_device *dev, u32 num)
{
	struct cm_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	int err;

	if (!port)
		return -ENOMEM;
	port->dev = dev;
	port->num = num;
	port->roce = rdma_protocol_roce(dev->ibdev, num);
	port->local.ca_guid = be64_to_cpu(dev->ibdev->node_guid);
	port->local.ack_delay = dev->ibdev->attrs.local_ca_ack_delay;
	INIT_DELAYED_WORK(&port->expiry, expire_caches);
	cm_intake_init(&port->intake);
	read_lid(port);

	dev->ports[num] = port;
	err = cm_ah_cache_init(port) ?: cm_queues_init(port) ?: cm_nexthop_cache_init(port) ?:
	      cm_soft_roce_init(port) ?: start_port(port);
	if (err) {
		dev->ports[num] = NULL;
		free_port(port);
	}
	return err;
}

static void release_device(struct cm_device *dev)
{
	u32 num;

	for (num = 0; num < dev->nr_ports; num++)
		if (dev->ports[num])
			stop_port(dev->ports[num]);
	ib_set_client_data(dev->ibdev, &cm_client, NULL);
	cm_device_put(dev);
}

static void copy_device_name(struct ib_device *ibdev, void *client_data)
{
	struct cm_device *dev = client_data;

	if (dev)
		strscpy_pad(dev->name, dev_name(&ibdev->dev), sizeof(dev->name));
}

/* ib_core says nothing when a client fails to take on a device. */
static int warn_no_memory(struct ib_device *ibdev)
{
	ibdev_warn(ibdev, "no connection management: out of memory\n");
	return -ENOMEM;
}

static int add_device(struct ib_device *ibdev)
{
	u32 nr_ports = rdma_end_port(ibdev) + 1;
	int err = -EOPNOTSUPP;
	struct cm_device *dev;
	u32 num;

	dev = kzalloc(struct_size(dev, ports, nr_ports), GFP_KERNEL);
	if (!dev)
		return warn_no_memory(ibdev);
	kref_init(&dev->ref);
	dev->ibdev = ibdev;
	dev->nr_ports = nr_ports;
	dev->added_by = task_pid_nr(current);
	dev->soft_roce = ibdev->ops.driver_id == RDMA_DRIVER_RXE;
	/* irdma has inherited this id. */
	dev->shares_macs = ibdev->ops.driver_id == RDMA_DRIVER_I40IW;
	init_rwsem(&dev->removal);
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->ids);
	INIT_LIST_HEAD(&dev->walks);
	copy_device_name(ibdev, dev);
	ib_set_client_data(ibdev, &cm_client, dev);

	rdma_for_each_port(ibdev, num) {
		if (!rdma_cap_ib_cm(ibdev, num))
			continue;
		err = add_port(dev, num);
		if (err) {
			ibdev_warn(ibdev,
				   "no connection management: port %u failed with error %d\n",
				   num, err);
			break;
		}
	}
	if (!err && xa_insert(&devices, ibdev->index, dev, GFP_KERNEL))
		err = warn_no_memory(ibdev);
	if (err) {
		release_device(dev);
		return err;
	}

	INIT_IB_EVENT_HANDLER(&dev->events, ibdev, handle_port_event);
	ib_register_event_handler(&dev->events);
	/* Pairs with cm_device_running(): MADs may be arriving already. */
	smp_store_release(&dev->running, true);
	rdma_for_each_port(ibdev, num)
		cm_soft_roce_check(dev->ports[num]);
	return 0;
}

static void remove_device(struct ib_device *ibdev, void *client_data)
{
	struct cm_device *dev = client_data;

	xa_erase(&devices, ibdev->index);
	down_write(&dev->removal);
	WRITE_ONCE(dev->stopped_at, jiffies);
	/* Pairs with cm_device_running(). */
	smp_store_release(&dev->running, false);
	up_write(&dev->removal);

	ib_unregister_event_handler(&dev->events);
	cm_upcalls.device_stopped(dev);
	release_device(dev);
}

static struct ib_client cm_client = {
	.name = "cm",
	.add = add_device,
	.remove = remove_device,
	.rename = copy_device_name,
};

int cm_wq_init(void)
{
	cm_wq = alloc_workqueue("ib_cm_send", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	return cm_wq ? 0 : -ENOMEM;
}

void cm_wq_exit(void)
{
	destroy_workqueue(cm_wq);
}

int cm_devices_init(void)
{
	cm_sysfs_init();
	cm_rx_init();
	return ib_register_client(&cm_client);
}

void cm_devices_exit(void)
{
	ib_unregister_client(&cm_client);
}

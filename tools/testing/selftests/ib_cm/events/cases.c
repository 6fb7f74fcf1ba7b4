// SPDX-License-Identifier: GPL-2.0
/* The hook's rules, on the second port of a mock HCA. */
#include <linux/iopoll.h>
#include <linux/irq_work.h>
#include <rdma/ib_cache.h>

#include "compat/kernel.h"
#include "selftest.h"

#define PORT		2
#define LID		(MOCK_LID * PORT)
#define NEW_PREFIX	0xfec0000000001234ULL
#define WHOLE		(sizeof(struct ib_grh) + sizeof(struct ib_smp))
#define PATIENCE_US	(20 * USEC_PER_SEC)

#define LID_CHANGE	BIT(IB_EVENT_LID_CHANGE)
#define REREGISTER	BIT(IB_EVENT_CLIENT_REREGISTER)
#define SM_CHANGE	BIT(IB_EVENT_SM_CHANGE)
#define GID_CHANGE	BIT(IB_EVENT_GID_CHANGE)
#define PKEY_CHANGE	BIT(IB_EVENT_PKEY_CHANGE)
#define NOTHING		0

/* The SMP that a case is putting together, and two views of its data */
static struct ib_smp smp;
static struct ib_port_info *const info = (struct ib_port_info *)smp.data;
static __be16 *const pkeys = (__be16 *)smp.data;

/* The last sighting of each event */
static struct sighting seen[IB_EVENT_GID_CHANGE + 1];

static void begin_set(__be16 attribute, u32 modifier)
{
	smp = (struct ib_smp){ .attr_id = attribute, .attr_mod = cpu_to_be32(modifier) };
	ib_init_query_mad(&smp);
	smp.method = IB_MGMT_METHOD_SET;
}

/* Begins a SET that changes nothing. */
static void same_port_info(struct mock *hca)
{
	begin_set(IB_SMP_ATTR_PORT_INFO, 0);
	*info = hca->ports[PORT].info;
}

static void same_pkeys(struct mock *hca, u16 block)
{
	begin_set(IB_SMP_ATTR_PKEY_TABLE, block);
	memcpy(smp.data, &hca->ports[PORT].pkeys[block * PKEYS_PER_BLOCK], sizeof(smp.data));
}

/* Begins a SET that is worth LID_CHANGE and REREGISTER. */
static void new_lid_and_reregister(struct mock *hca)
{
	same_port_info(hca);
	be16_add_cpu(&info->lid, 1);
	info->clientrereg_resv_subnetto |= REREGISTER_BIT;
}

static void process(struct mock *hca, int flags, const struct ib_wc *wc)
{
	size_t size = sizeof(struct ib_mad);
	struct ib_mad reply;
	u16 pkey_index;

	hca->ib.ops.process_mad(&hca->ib, flags, PORT, wc, NULL, (struct ib_mad *)&smp,
				&reply, &size, &pkey_index);
}

/* Returns the events since the last call. None may come twice. */
static unsigned long events(void)
{
	struct sighting next;
	unsigned long mask = 0;

	memset(seen, 0, sizeof(seen));
	consumer_settle();
	while (consumer_take(&next)) {
		CHECK_EQ(next.port, PORT);
		CHECK_EQ(mask & BIT(next.event), 0);
		mask |= BIT(next.event);
		seen[next.event] = next;
	}
	return mask;
}

static unsigned long deliver_bytes(struct mock *hca, u32 byte_len)
{
	process(hca, 0, &(struct ib_wc){ .byte_len = byte_len });
	return events();
}

static unsigned long deliver(struct mock *hca)
{
	return deliver_bytes(hca, WHOLE);
}

static u64 cached_prefix(struct mock *hca)
{
	union ib_gid gid = {};

	CHECK_EQ(rdma_query_gid(&hca->ib, PORT, 0, &gid), 0);
	return be64_to_cpu(gid.global.subnet_prefix);
}

static void lid__changes_on_either_route(struct mock *hca)
{
	same_port_info(hca);
	info->lid = cpu_to_be16(0x1234);
	CHECK_EQ(deliver(hca), LID_CHANGE);
	CHECK_EQ(seen[IB_EVENT_LID_CHANGE].lid, 0x1234);
	CHECK_EQ(deliver(hca), NOTHING);

	smp.mgmt_class = IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	info->lid = cpu_to_be16(0x3412);
	CHECK_EQ(deliver(hca), LID_CHANGE);
	CHECK_EQ(seen[IB_EVENT_LID_CHANGE].lid, 0x3412);
	CHECK_EQ(deliver(hca), NOTHING);

	info->mkeyprot_resv_lmc = 2;
	CHECK_EQ(deliver(hca), LID_CHANGE);
	CHECK_EQ(seen[IB_EVENT_LID_CHANGE].lmc, 2);
}

static void lid__is_what_the_port_made_of_it(struct mock *hca)
{
	hca->quirks.keeps_lid = true;
	new_lid_and_reregister(hca);
	CHECK_EQ(deliver(hca), REREGISTER);

	/* The old LID is the port's too, not one that the hook remembers. */
	hca->quirks.keeps_lid = false;
	same_port_info(hca);
	hca->ports[PORT].info.lid = 0;
	CHECK_EQ(deliver(hca), LID_CHANGE);
}

static void reregister__comes_each_time_and_with_a_new_lid(struct mock *hca)
{
	same_port_info(hca);
	info->clientrereg_resv_subnetto = 0x92;
	CHECK_EQ(deliver(hca), REREGISTER);
	CHECK_EQ(deliver(hca), REREGISTER);

	new_lid_and_reregister(hca);
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);
	CHECK_EQ(seen[IB_EVENT_CLIENT_REREGISTER].lid, LID + 1);

	new_lid_and_reregister(hca);
	smp.mgmt_class = IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);
}

/* Bit offsets as in the specification's table, to check the hook's layout. */
static unsigned long events_of_bit(int bit)
{
	switch (bit) {
	case 128 ... 143:
	case 277 ... 279:
		return LID_CHANGE;
	case 144 ... 159:
	case 292 ... 295:
		return SM_CHANGE;
	case 408:
		return REREGISTER;
	default:
		return NOTHING;
	}
}

static void port_info__each_bit_raises_its_own_event(struct mock *hca)
{
	for (int bit = 0; bit < IB_SMP_DATA_SIZE * 8; bit++) {
		same_port_info(hca);
		smp.data[bit / 8] ^= 0x80 >> bit % 8;
		if (!CHECK_EQ(deliver(hca) & ~GID_CHANGE, events_of_bit(bit)))
			pr_err("that was bit %d\n", bit);
	}
}

static void port_info__modifier_must_name_this_port(struct mock *hca)
{
	new_lid_and_reregister(hca);
	smp.attr_mod = cpu_to_be32(1);
	CHECK_EQ(deliver(hca), NOTHING);
	smp.attr_mod = cpu_to_be32(PORT);
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);

	/* The top bit says that the manager knows extended link speeds. */
	new_lid_and_reregister(hca);
	smp.attr_mod = cpu_to_be32(BIT(31) | PORT);
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);
}

/* ib_core reloads its table for GID_CHANGE, but may keep the event to itself. */
static void prefix__reloads_the_gid_table(struct mock *hca)
{
	same_port_info(hca);
	info->gid_prefix = cpu_to_be64(NEW_PREFIX);
	CHECK_EQ(deliver(hca) & ~GID_CHANGE, NOTHING);
	CHECK_EQ(cached_prefix(hca), NEW_PREFIX);

	mthca_events_suppress(hca->ports[PORT].hook, GID_CHANGE);
	info->gid_prefix = cpu_to_be64(MOCK_PREFIX);
	CHECK_EQ(deliver(hca), NOTHING);
	CHECK_EQ(cached_prefix(hca), NEW_PREFIX);

	/* The table is stale now, which shows that a repeat does not reload it. */
	mthca_events_suppress(hca->ports[PORT].hook, 0);
	CHECK_EQ(deliver(hca), NOTHING);
	CHECK_EQ(cached_prefix(hca), NEW_PREFIX);
}

static void prefix__is_cached_before_reregister_arrives(struct mock *hca)
{
	same_port_info(hca);
	info->gid_prefix = cpu_to_be64(NEW_PREFIX);
	info->clientrereg_resv_subnetto |= REREGISTER_BIT;
	CHECK_EQ(deliver(hca) & ~GID_CHANGE, REREGISTER);
	CHECK_EQ(be64_to_cpu(seen[IB_EVENT_CLIENT_REREGISTER].gid.global.subnet_prefix),
		 NEW_PREFIX);
}

static void pkeys__each_entry_counts_once(struct mock *hca)
{
	for (int i = 0; i < MOCK_PKEYS; i++) {
		same_pkeys(hca, i / PKEYS_PER_BLOCK);
		if (i % 2)
			smp.mgmt_class = IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
		CHECK_EQ(deliver(hca), NOTHING);
		pkeys[i % PKEYS_PER_BLOCK] = cpu_to_be16(0x8100 + i);
		CHECK_EQ(deliver(hca), PKEY_CHANGE);
		CHECK_EQ(seen[IB_EVENT_PKEY_CHANGE].pkeys[i], 0x8100 + i);
		CHECK_EQ(deliver(hca), NOTHING);
	}

	/* From full to limited membership, with a port number meant for switches */
	same_pkeys(hca, 1);
	smp.attr_mod |= cpu_to_be32(7 << 16);
	pkeys[0] &= cpu_to_be16(0x7fff);
	CHECK_EQ(deliver(hca), PKEY_CHANGE);
}

static void pkeys__past_the_table_do_not_count(struct mock *hca)
{
	same_pkeys(hca, 1);
	pkeys[MOCK_PKEYS % PKEYS_PER_BLOCK] = cpu_to_be16(0x8001);
	CHECK_EQ(deliver(hca), NOTHING);

	pkeys[0] = cpu_to_be16(0x8001);
	smp.attr_mod = cpu_to_be32(2);
	CHECK_EQ(deliver(hca), NOTHING);
	/* Its first index would wrap to 0 in 16 bits. */
	smp.attr_mod = cpu_to_be32(2048);
	CHECK_EQ(deliver(hca), NOTHING);
	smp.attr_mod = cpu_to_be32(0xffff);
	CHECK_EQ(deliver(hca), NOTHING);
}

#define CHECK_IGNORED(hca, field, value) ({	\
	typeof(hca) __hca = (hca);		\
						\
	new_lid_and_reregister(__hca);		\
	smp.field = (value);			\
	CHECK_EQ(deliver(__hca), NOTHING);	\
})

static void ignored__get_and_foreign_mads(struct mock *hca)
{
	CHECK_IGNORED(hca, method, IB_MGMT_METHOD_GET);
	CHECK_IGNORED(hca, method, IB_MGMT_METHOD_GET_RESP);
	CHECK_IGNORED(hca, method, IB_MGMT_METHOD_SET | IB_MGMT_METHOD_RESP);
	CHECK_IGNORED(hca, method, IB_MGMT_METHOD_TRAP);
	CHECK_IGNORED(hca, mgmt_class, IB_MGMT_CLASS_SUBN_ADM);
	CHECK_IGNORED(hca, mgmt_class, IB_MGMT_CLASS_CM);
	CHECK_IGNORED(hca, base_version, OPA_MGMT_BASE_VERSION);
	CHECK_IGNORED(hca, class_version, 2);
	CHECK_IGNORED(hca, attr_id, IB_SMP_ATTR_GUID_INFO);
	CHECK_IGNORED(hca, attr_id, IB_SMP_ATTR_PORT_INFO | IB_SMP_ATTR_VENDOR_MASK);
}

static void ignored__short_mads(struct mock *hca)
{
	static const u32 lengths[] = { 0, sizeof(struct ib_grh) - 1, sizeof(struct ib_grh),
				       sizeof(struct ib_smp), WHOLE - 1 };

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		new_lid_and_reregister(hca);
		CHECK_EQ(deliver_bytes(hca, lengths[i]), NOTHING);
	}
}

static void invalid_field(struct ib_smp *reply)
{
	reply->status |= cpu_to_be16(IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE);
}

static void busy(struct ib_smp *reply)
{
	reply->status |= cpu_to_be16(IB_MGMT_MAD_STATUS_BUSY);
}

static void not_a_response(struct ib_smp *reply)
{
	reply->method = IB_MGMT_METHOD_SET;
}

static void other_attribute(struct ib_smp *reply)
{
	reply->attr_id = IB_SMP_ATTR_NODE_INFO;
}

static void ignored__refused_sets(struct mock *hca)
{
	static const struct quirks refusals[] = {
		{ .edit_reply = invalid_field },
		{ .edit_reply = busy },
		{ .edit_reply = not_a_response },
		{ .edit_reply = other_attribute },
		{ true, IB_MAD_RESULT_FAILURE },
		{ true, IB_MAD_RESULT_REPLY },
		{ true, IB_MAD_RESULT_SUCCESS },
		{ true, IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED },
		/* Both result bits are set in this number. */
		{ true, -EIO },
	};

	for (int i = 0; i < ARRAY_SIZE(refusals); i++) {
		hca->quirks = refusals[i];
		CHECK_IGNORED(hca, mgmt_class, IB_MGMT_CLASS_SUBN_LID_ROUTED);
		CHECK_IGNORED(hca, mgmt_class, IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE);
		same_pkeys(hca, 0);
		be16_add_cpu(&pkeys[1], 1);
		CHECK_EQ(deliver(hca), NOTHING);
	}
}

static void driver__local_sets_count(struct mock *hca)
{
	new_lid_and_reregister(hca);
	process(hca, IB_MAD_IGNORE_MKEY, NULL);
	CHECK_EQ(events(), LID_CHANGE | REREGISTER);
}

static void driver__native_events_are_not_doubled(struct mock *hca)
{
	struct mthca_events *hook = hca->ports[PORT].hook;

	hca->quirks.raises_lid_change = true;
	mthca_events_suppress(hook, LID_CHANGE);
	new_lid_and_reregister(hca);
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);

	hca->quirks.raises_lid_change = false;
	mthca_events_suppress(hook, MTHCA_EVENTS_ALL);
	new_lid_and_reregister(hca);
	info->sm_lid = cpu_to_be16(1);
	info->gid_prefix = cpu_to_be64(NEW_PREFIX);
	CHECK_EQ(deliver(hca), NOTHING);
	CHECK_EQ(cached_prefix(hca), MOCK_PREFIX);
	same_pkeys(hca, 0);
	pkeys[1] = cpu_to_be16(0x8001);
	CHECK_EQ(deliver(hca), NOTHING);

	mthca_events_suppress(hook, 0);
	new_lid_and_reregister(hca);
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);
}

static void driver__failed_query_loses_no_event(struct mock *hca)
{
	same_port_info(hca);
	CHECK_EQ(deliver(hca), NOTHING);
	hca->quirks.query_error = -EIO;
	CHECK_EQ(deliver(hca) & ~GID_CHANGE, LID_CHANGE | SM_CHANGE);

	same_pkeys(hca, 0);
	CHECK_EQ(deliver(hca), NOTHING);
	hca->quirks.query_error = -EIO;
	CHECK_EQ(deliver(hca), PKEY_CHANGE);
}

struct errand {
	struct work_struct work;
	struct mock *hca;
};

static void start_errand(struct errand *errand, struct mock *hca, work_func_t func)
{
	errand->hca = hca;
	INIT_WORK_ONSTACK(&errand->work, func);
	queue_work(system_dfl_wq, &errand->work);
}

static void finish_errand(struct errand *errand)
{
	flush_work(&errand->work);
	destroy_work_on_stack(&errand->work);
}

static void process_errand(struct work_struct *work)
{
	process(container_of(work, struct errand, work)->hca, 0, NULL);
}

static void driver__racing_sets_raise_one_event(struct mock *hca)
{
	struct errand errands[4];

	hca->quirks.slow = true;
	same_port_info(hca);
	be16_add_cpu(&info->lid, 1);
	for (int i = 0; i < ARRAY_SIZE(errands); i++)
		start_errand(&errands[i], hca, process_errand);
	for (int i = 0; i < ARRAY_SIZE(errands); i++)
		finish_errand(&errands[i]);
	CHECK_EQ(events(), LID_CHANGE);
}

static void driver__bad_hooks_are_refused(struct mock *hca)
{
	CHECK_EQ(PTR_ERR(mthca_events_create(&hca->ib, 0)), -EINVAL);
	CHECK_EQ(PTR_ERR(mthca_events_create(&hca->ib, MOCK_PORTS + 1)), -EINVAL);
	CHECK_EQ(PTR_ERR(mthca_events_create(&hca->ib, PORT)), -EEXIST);

	mthca_events_destroy(hca->ports[1].hook);
	hca->ports[1].hook = NULL;
	/* Or ib_core would ask that port for its counters. */
	hca->ib.ops.process_mad = NULL;
	CHECK_EQ(ib_register_device(&hca->ib, "mock%d", NULL), 0);
	CHECK_EQ(PTR_ERR(mthca_events_create(&hca->ib, 1)), -EBUSY);
}

static const struct ib_smp trap = {
	.base_version = IB_MGMT_BASE_VERSION,
	.mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
	.class_version = 1,
	.method = IB_MGMT_METHOD_TRAP,
	.tid = cpu_to_be64(0x1122334455667788),
	.attr_id = IB_SMP_ATTR_NOTICE,
	.data = "a notice",
	.return_path[IB_SMP_MAX_PATH_HOPS - 1] = 0xee,
};

static int send_trap(struct mock *hca)
{
	return mthca_events_send_trap(hca->ports[PORT].hook, &trap);
}

static bool trap_goes_to(struct mock *hca, u16 lid, u8 sl)
{
	unsigned int before = hca->nr_sent;

	return CHECK_EQ(send_trap(hca), 0) &&
	       CHECK_EQ(hca->nr_sent, before + 1) &&
	       CHECK_EQ(rdma_ah_get_dlid(&hca->last_sent.to), lid) &&
	       CHECK_EQ(rdma_ah_get_sl(&hca->last_sent.to), sl) &&
	       CHECK_EQ(rdma_ah_get_port_num(&hca->last_sent.to), PORT) &&
	       CHECK_EQ(hca->last_sent.port, PORT) &&
	       CHECK_EQ(hca->last_sent.qp_type, IB_QPT_SMI) &&
	       CHECK_EQ(hca->last_sent.remote_qpn, 0) &&
	       CHECK(!memcmp(&hca->last_sent.smp, &trap, sizeof(trap)));
}

static unsigned long move_sm(struct mock *hca, u16 lid, u8 sl)
{
	same_port_info(hca);
	info->sm_lid = cpu_to_be16(lid);
	info->neighbormtu_mastersmsl = IB_MTU_4096 << 4 | sl;
	return deliver(hca);
}

static void trap__follows_the_sm_and_not_the_port(struct mock *hca)
{
	CHECK_EQ(send_trap(hca), -ENOTCONN);
	CHECK_EQ(move_sm(hca, 0x0102, 3), SM_CHANGE);
	CHECK(trap_goes_to(hca, 0x0102, 3));
	CHECK_EQ(mthca_events_send_trap(hca->ports[1].hook, &trap), -ENOTCONN);

	new_lid_and_reregister(hca);
	CHECK_EQ(deliver(hca), LID_CHANGE | REREGISTER);
	CHECK(trap_goes_to(hca, 0x0102, 3));
	CHECK_EQ(atomic_read(&hca->created_ahs), 1);

	CHECK_EQ(move_sm(hca, 0x0102, 15), SM_CHANGE);
	CHECK(trap_goes_to(hca, 0x0102, 15));

	mthca_events_suppress(hca->ports[PORT].hook, MTHCA_EVENTS_ALL);
	CHECK_EQ(move_sm(hca, 0xbfff, 15), NOTHING);
	CHECK(trap_goes_to(hca, 0xbfff, 15));

	hca->quirks.edit_reply = invalid_field;
	move_sm(hca, 7, 0);
	CHECK(trap_goes_to(hca, 0xbfff, 15));
}

static void trap__needs_a_unicast_lid(struct mock *hca)
{
	static const u16 lids[] = { 0, 0xc000, 0xffff };

	for (int i = 0; i < ARRAY_SIZE(lids); i++) {
		move_sm(hca, 1, 0);
		CHECK_EQ(atomic_read(&hca->live_ahs), 1);
		CHECK_EQ(move_sm(hca, lids[i], 0), SM_CHANGE);
		CHECK_EQ(send_trap(hca), -ENOTCONN);
	}
	CHECK_EQ(atomic_read(&hca->live_ahs), 0);
}

static void trap__errors_reach_the_caller(struct mock *hca)
{
	struct mthca_events *hook = hca->ports[PORT].hook;

	move_sm(hca, 1, 0);
	CHECK_EQ(mthca_events_send_trap(hook, &smp), -EINVAL);
	smp = trap;
	smp.mgmt_class = IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	CHECK_EQ(mthca_events_send_trap(hook, &smp), -EINVAL);
	hca->quirks.post_send_error = -ENOSPC;
	CHECK_EQ(send_trap(hca), -ENOSPC);
	CHECK_EQ(hca->nr_sent, 0);
}

static void trap__failed_address_handle_is_retried(struct mock *hca)
{
	move_sm(hca, 1, 0);
	hca->quirks.create_ah_error = -ENOMEM;
	CHECK_EQ(move_sm(hca, 2, 0), SM_CHANGE);
	CHECK_EQ(send_trap(hca), -ENOTCONN);

	hca->quirks.create_ah_error = 0;
	CHECK_EQ(move_sm(hca, 2, 0), NOTHING);
	CHECK(trap_goes_to(hca, 2, 0));
}

/* faults.sh runs this with each allocation failing in turn. */
static void trap__goes_or_is_refused(struct mock *hca)
{
	int err;

	move_sm(hca, 1, 0);
	err = send_trap(hca);
	CHECK(!err || err == -ENOTCONN || err == -ENOMEM);
	CHECK_EQ(hca->nr_sent, !err);
}

struct interrupt {
	struct irq_work work;
	struct mock *hca;
};

static void trap_in_interrupt(struct irq_work *work)
{
	CHECK(in_hardirq());
	CHECK(trap_goes_to(container_of(work, struct interrupt, work)->hca, 1, 0));
}

static void trap__from_an_interrupt(struct mock *hca)
{
	struct interrupt interrupt = { IRQ_WORK_INIT_HARD(trap_in_interrupt), hca };

	move_sm(hca, 1, 0);
	irq_work_queue(&interrupt.work);
	irq_work_sync(&interrupt.work);
	CHECK_EQ(hca->nr_sent, 1);
}

static bool eventually(bool (*holds)(struct mock *hca), struct mock *hca)
{
	bool held;

	return !read_poll_timeout(holds, held, held, 1000, PATIENCE_US, false, hca);
}

static bool has_one_handle(struct mock *hca)
{
	return atomic_read(&hca->live_ahs) == 1;
}

static bool refuses_traps(struct mock *hca)
{
	return send_trap(hca) == -ENOTCONN;
}

static void trap__keeps_its_address_until_it_completes(struct mock *hca)
{
	hca->quirks.holds_completions = true;
	move_sm(hca, 1, 0);
	CHECK(trap_goes_to(hca, 1, 0));
	move_sm(hca, 2, 0);
	CHECK(trap_goes_to(hca, 2, 0));
	CHECK_EQ(atomic_read(&hca->live_ahs), 2);

	mock_release_completions(hca);
	CHECK(eventually(has_one_handle, hca));
}

static void unregister_errand(struct work_struct *work)
{
	ib_unregister_device(&container_of(work, struct errand, work)->hca->ib);
}

static void life__removal_waits_for_traps(struct mock *hca)
{
	struct errand removal;

	hca->quirks.holds_completions = true;
	move_sm(hca, 1, 0);
	CHECK(trap_goes_to(hca, 1, 0));
	start_errand(&removal, hca, unregister_errand);
	CHECK(eventually(refuses_traps, hca));

	/* The MAD layer still runs, so a SET may come. It gets no new handle. */
	move_sm(hca, 2, 0);
	CHECK_EQ(send_trap(hca), -ENOTCONN);
	CHECK_EQ(atomic_read(&hca->live_ahs), 1);
	CHECK(work_busy(&removal.work));

	mock_release_completions(hca);
	finish_errand(&removal);
	CHECK_EQ(send_trap(hca), -ENOTCONN);
}

static void set_early(struct mock *hca)
{
	same_port_info(hca);
	info->gid_prefix = cpu_to_be64(NEW_PREFIX);
	info->sm_lid = cpu_to_be16(9);
	deliver(hca);
	CHECK_EQ(send_trap(hca), -ENOTCONN);
}

static void life__set_during_registration(struct mock *hca)
{
	hca->while_registering = set_early;
	if (!CHECK_EQ(ib_register_device(&hca->ib, "mock%d", NULL), 0))
		return;
	CHECK_EQ(cached_prefix(hca), NEW_PREFIX);
	CHECK(trap_goes_to(hca, 9, 0));
}

#define CASE(fn)		{ .name = #fn, .run = fn }
#define UNREGISTERED(fn)	{ .name = #fn, .run = fn, .registers_itself = true }

const struct test_case cases[] = {
	CASE(lid__changes_on_either_route),
	CASE(lid__is_what_the_port_made_of_it),
	CASE(reregister__comes_each_time_and_with_a_new_lid),
	CASE(port_info__each_bit_raises_its_own_event),
	CASE(port_info__modifier_must_name_this_port),
	CASE(prefix__reloads_the_gid_table),
	CASE(prefix__is_cached_before_reregister_arrives),
	CASE(pkeys__each_entry_counts_once),
	CASE(pkeys__past_the_table_do_not_count),
	CASE(ignored__get_and_foreign_mads),
	CASE(ignored__short_mads),
	CASE(ignored__refused_sets),
	CASE(driver__local_sets_count),
	CASE(driver__native_events_are_not_doubled),
	CASE(driver__failed_query_loses_no_event),
	CASE(driver__racing_sets_raise_one_event),
	UNREGISTERED(driver__bad_hooks_are_refused),
	CASE(trap__follows_the_sm_and_not_the_port),
	CASE(trap__needs_a_unicast_lid),
	CASE(trap__errors_reach_the_caller),
	CASE(trap__failed_address_handle_is_retried),
	CASE(trap__goes_or_is_refused),
	CASE(trap__from_an_interrupt),
	CASE(trap__keeps_its_address_until_it_completes),
	CASE(life__removal_waits_for_traps),
	UNREGISTERED(life__set_during_registration),
	{}
};

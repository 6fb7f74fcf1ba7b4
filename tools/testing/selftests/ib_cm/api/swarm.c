// SPDX-License-Identifier: GPL-2.0
/*
 * Consumers that make any call at any time, and keep only to the rules of the
 * API. An id's context is freed as soon as destroy returns, so that the memory
 * checkers see a handler that runs any later.
 */
#include <linux/hrtimer.h>
#include <linux/random.h>

#include "compat/kernel.h"
#include "selftest.h"

#define SEATS		64
#define SERVICES	2
#define MAX_THREADS	4
#define INTERRUPT_GAP	ms_to_ktime(10)

struct seat {
	/* Held for reading across a call on @id, and for writing to change it */
	struct rw_semaphore calls;
	/* The same, for calls from the interrupt */
	spinlock_t lock;
	struct ib_cm_id *id;
	struct occupant *occupant;
};

/* An id's context */
struct occupant {
	struct seat *seat;
	const struct conn *site;
	atomic_t handlers;
};

static struct {
	struct seat seats[SEATS];
	const struct conn *sites[SWARM_SITES];
	struct task_struct *threads[MAX_THREADS];
	struct hrtimer interrupt;
	enum message only;
	bool running;
	atomic_t calls, interrupt_calls, destroys, listens, events[NR_EVENTS];
} swarm;

u32 dice(u32 limit)
{
	return get_random_u32() % limit;
}

static __be64 some_service(void)
{
	return cpu_to_be64(be64_to_cpu(SERVICE) + dice(SERVICES));
}

/* A peer can tell it from the id. Now and then it is another connection's too. */
static u32 qpn_of(const struct ib_cm_id *id)
{
	return dice(20) ? be32_to_cpu(id->local_id) & GENMASK(23, 0) : 2 + dice(4);
}

/* Those that any context may make */
static int make_atomic_call(struct ib_cm_id *id, const struct conn *site, int which)
{
	struct ib_cm_sidr_rep_param sidr_rep = site->sidr_rep;
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT + dice(3) };
	struct ib_cm_rep_param rep = site->rep;
	u8 len = dice(2) * 8;
	int mask;

	switch (which) {
	case REP:
		rep.qp_num = qpn_of(id);
		return ib_send_cm_rep(id, &rep);
	case MRA:
		return ib_send_cm_mra(id, BRIEF | dice(2) * IB_CM_MRA_FLAG_DELAY, site, len);
	case REJ:
		return ib_send_cm_rej(id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, site, len);
	case RTU:
		return ib_send_cm_rtu(id, site, len);
	case DREQ:
		return ib_send_cm_dreq(id, site, len);
	case DREP:
		return ib_send_cm_drep(id, site, len);
	case SIDR_REP:
		sidr_rep.status = dice(2) * IB_SIDR_REJECT;
		return ib_send_cm_sidr_rep(id, &sidr_rep);
	case APR:
		return ib_send_cm_apr(id, dice(2) * IB_CM_APR_REJECT, site, len, site, len);
	case NR_MSGS:
		return ib_cm_init_qp_attr(id, &attr, &mask);
	default:
		return ib_cm_notify(id, dice(3) ? IB_EVENT_COMM_EST : IB_EVENT_PATH_MIG);
	}
}

static void send_request(struct ib_cm_id *id, const struct conn *site, enum message msg)
{
	struct sa_path_rec path = site->path, alternate = site->alt_path;
	struct ib_cm_sidr_req_param sidr_req = site->sidr_req;
	struct ib_cm_req_param req = site->req;
	const struct ib_gid_attr *gid = NULL;

	if (sa_path_is_roce(&path)) {
		/* The address may be away. */
		gid = rdma_find_gid_by_port(site->device, &path.sgid,
					    IB_GID_TYPE_ROCE_UDP_ENCAP, 1, NULL);
		if (IS_ERR(gid))
			return;
		path.flow_label = htonl(dice(4));
	} else if (dice(2)) {
		req.alternate_path = &alternate;
	}
	req.primary_path = &path;
	req.ppath_sgid_attr = gid;
	req.service_id = some_service();
	req.qp_num = qpn_of(id);
	sidr_req.path = &path;
	sidr_req.sgid_attr = gid;
	sidr_req.service_id = req.service_id;

	if (msg == SIDR_REQ) {
		ib_send_cm_sidr_req(id, &sidr_req);
	} else if (dice(10)) {
		ib_send_cm_req(id, &req);
	} else {
		req.service_id = ~req.service_id;
		ib_send_cm_peer_req(id, &req);
	}
	if (gid)
		rdma_put_gid_attr(gid);
}

static void make_call(struct ib_cm_id *id, const struct conn *site, int which)
{
	struct sa_path_rec alternate = site->alt_path;

	atomic_inc(&swarm.calls);
	if (which == REQ || which == SIDR_REQ)
		send_request(id, site, swarm.only == NR_MSGS ? which : swarm.only);
	else if (which == LAP)
		ib_send_cm_lap(id, &alternate, NULL, 0);
	else
		make_atomic_call(id, site, which);
}

static void put_in_seat(struct seat *seat, struct ib_cm_id *id, struct occupant *occupant)
{
	lockdep_assert_held_write(&seat->calls);

	spin_lock_irq(&seat->lock);
	seat->id = id;
	seat->occupant = occupant;
	spin_unlock_irq(&seat->lock);
}

/* Fails if a thread is using the id, or has begun to destroy it. */
static bool leave_seat(struct seat *seat, struct ib_cm_id *id)
{
	bool ours;

	if (!down_write_trylock(&seat->calls))
		return false;
	ours = seat->id == id;
	if (ours)
		put_in_seat(seat, NULL, NULL);
	up_write(&seat->calls);
	return ours;
}

static int usual_answer(enum ib_cm_event_type event)
{
	switch (event) {
	case IB_CM_REQ_RECEIVED:
		return REP;
	case IB_CM_REP_RECEIVED:
		return RTU;
	case IB_CM_DREQ_RECEIVED:
		return DREP;
	case IB_CM_SIDR_REQ_RECEIVED:
		return SIDR_REP;
	case IB_CM_LAP_RECEIVED:
		return APR;
	case IB_CM_RTU_RECEIVED:
	case IB_CM_USER_ESTABLISHED:
	case IB_CM_APR_RECEIVED:
		return dice(2) ? LAP : DREQ;
	default:
		return dice(4) ? NR_MSGS : REQ;
	}
}

static int react(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct occupant *occupant = id->context;

	CHECK_EQ(atomic_inc_return(&occupant->handlers), 1);
	atomic_inc(&swarm.events[event->event]);
	if (!dice(50))
		usleep_range(100, 3000);
	if (!dice(8))
		make_call(id, occupant->site, MRA);
	if (dice(8))
		make_call(id, occupant->site, usual_answer(event->event));
	atomic_dec(&occupant->handlers);

	if (dice(READ_ONCE(id->state) == IB_CM_IDLE ? 2 : 20) || !leave_seat(occupant->seat, id))
		return 0;
	kfree(occupant);
	atomic_inc(&swarm.destroys);
	return dice(2) ? -ENOMEM : -EIO;
}

/* Returns it locked for writing, or NULL. */
static struct seat *free_seat(void)
{
	u32 first = dice(SEATS);

	for (int i = 0; i < SEATS; i++) {
		struct seat *seat = &swarm.seats[(first + i) % SEATS];

		if (READ_ONCE(seat->id) || !down_write_trylock(&seat->calls))
			continue;
		if (!seat->id)
			return seat;
		up_write(&seat->calls);
	}
	return NULL;
}

static struct occupant *new_occupant(struct seat *seat, const struct conn *site)
{
	struct occupant *occupant = kzalloc(sizeof(*occupant), GFP_KERNEL | __GFP_NOFAIL);

	occupant->seat = seat;
	occupant->site = site;
	return occupant;
}

static const struct conn *site_of(const struct ib_device *device)
{
	for (int i = 0; i < SWARM_SITES; i++) {
		/* Pairs with swarm_settle_at(). */
		const struct conn *site = smp_load_acquire(&swarm.sites[i]);

		if (site && (site->device == device || (!device && !dice(SWARM_SITES))))
			return site;
	}
	return NULL;
}

static int admit(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	const struct occupant *listener = id->context;
	const struct conn *site = listener ? listener->site : site_of(id->device);
	struct seat *seat = site ? free_seat() : NULL;

	if (!seat)
		return -ENOMEM;
	id->context = new_occupant(seat, site);
	WRITE_ONCE(id->cm_handler, react);
	put_in_seat(seat, id, id->context);
	up_write(&seat->calls);
	return react(id, event);
}

static struct ib_cm_id *start_listening(struct occupant *occupant)
{
	struct ib_device *device = occupant->site->device;
	struct ib_cm_id *id;

	if (dice(2))
		return ib_cm_insert_listen(device, admit, some_service());
	id = ib_create_cm_id(device, admit, occupant);
	if (IS_ERR(id) ||
	    !ib_cm_listen_masked(id, some_service(), cpu_to_be64(U64_MAX << dice(3))))
		return id;
	ib_destroy_cm_id(id);
	return ERR_PTR(-EBUSY);
}

static void arrive(void)
{
	const struct conn *site = site_of(NULL);
	struct seat *seat = site ? free_seat() : NULL;
	struct occupant *occupant;
	bool listens = !dice(8);
	struct ib_cm_id *id;

	if (!seat)
		return;
	occupant = new_occupant(seat, site);
	id = listens ? start_listening(occupant) : ib_create_cm_id(site->device, react, occupant);
	if (IS_ERR(id)) {
		kfree(occupant);
		up_write(&seat->calls);
		return;
	}
	put_in_seat(seat, id, occupant);
	downgrade_write(&seat->calls);
	if (listens)
		atomic_inc(&swarm.listens);
	else
		make_call(id, site, dice(6) ? REQ : SIDR_REQ);
	up_read(&seat->calls);
}

static void depart(struct seat *seat)
{
	struct occupant *occupant;
	struct ib_cm_id *id;

	down_write(&seat->calls);
	id = seat->id;
	occupant = seat->occupant;
	put_in_seat(seat, NULL, NULL);
	up_write(&seat->calls);
	if (!id)
		return;
	ib_destroy_cm_id(id);
	CHECK_EQ(atomic_read(&occupant->handlers), 0);
	kfree(occupant);
	atomic_inc(&swarm.destroys);
}

void swarm_act(void)
{
	struct seat *seat = &swarm.seats[dice(SEATS)];
	u32 choice = dice(10);

	if (choice < 3) {
		arrive();
	} else if (choice < 6) {
		depart(seat);
	} else {
		down_read(&seat->calls);
		if (seat->id)
			make_call(seat->id, seat->occupant->site, dice(NR_MSGS + 2));
		up_read(&seat->calls);
	}
}

static int keep_acting(void *unused)
{
	while (!kthread_should_stop()) {
		swarm_act();
		/* Or few ids would live to be connected. */
		if (!dice(3))
			usleep_range(500, 10000);
		cond_resched();
	}
	return 0;
}

static enum hrtimer_restart interrupt(struct hrtimer *timer)
{
	u32 first = dice(SEATS), state;
	struct seat *seat;

	/* Mostly for ids that wait for their RTU */
	for (int i = 0; i < SEATS / 4; i++) {
		seat = &swarm.seats[(first + i) % SEATS];
		spin_lock(&seat->lock);
		state = seat->id ? READ_ONCE(seat->id->state) : IB_CM_IDLE;
		if (seat->id && !dice(state == IB_CM_REP_SENT ? 6 : 32)) {
			make_atomic_call(seat->id, seat->occupant->site,
					 dice(8) ? NR_MSGS + 1 : dice(NR_MSGS + 1));
			atomic_inc(&swarm.interrupt_calls);
		}
		spin_unlock(&seat->lock);
	}
	hrtimer_forward_now(timer, INTERRUPT_GAP);
	return HRTIMER_RESTART;
}

void swarm_settle_at(int index, struct conn *site)
{
	/* Pairs with site_of(). */
	smp_store_release(&swarm.sites[index], site);
}

void swarm_start(int threads, enum message only)
{
	for_each_row(seat, swarm.seats) {
		init_rwsem(&seat->calls);
		spin_lock_init(&seat->lock);
	}
	swarm.only = only;
	swarm.running = true;
	hrtimer_setup(&swarm.interrupt, interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	hrtimer_start(&swarm.interrupt, INTERRUPT_GAP, HRTIMER_MODE_REL_HARD);
	for (int i = 0; i < threads; i++) {
		struct task_struct *thread = kthread_run(keep_acting, NULL, "ib_cm_swarm");

		REQUIRE(!IS_ERR(thread));
		swarm.threads[i] = thread;
	}
}

unsigned int swarm_saw(enum ib_cm_event_type type)
{
	return atomic_read(&swarm.events[type]);
}

static void stop(void)
{
	if (!swarm.running)
		return;
	swarm.running = false;
	for_each_row(thread, swarm.threads)
		if (*thread)
			kthread_stop(*thread);
	hrtimer_cancel(&swarm.interrupt);
	/* The first round ends the listeners, and the second what they let in meanwhile. */
	for (int round = 0; round < 2; round++)
		for_each_row(seat, swarm.seats)
			depart(seat);
}

void swarm_report(void)
{
	stop();
	remark("calls=%d interrupt_calls=%d listens=%d destroys=%d", atomic_read(&swarm.calls),
	       atomic_read(&swarm.interrupt_calls), atomic_read(&swarm.listens),
	       atomic_read(&swarm.destroys));
	for (int type = 0; type < NR_EVENTS; type++)
		remark(" %s=%u", event_names[type], swarm_saw(type));
	remark("\n");
}

void swarm_clean_up(void)
{
	stop();
	/* A handler that has left its seat may still be returning. */
	settle();
	memset(&swarm, 0, sizeof(swarm));
}

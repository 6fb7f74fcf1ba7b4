// SPDX-License-Identifier: GPL-2.0
/* Failures that are known from large jobs, with the module's default settings. */
#include "selftest.h"

/* The debug kernel is several times slower. */
#define MANY(count)	((count) / (IS_ENABLED(CONFIG_KASAN) ? 16 : 1))
/* An interval of a second, sixteen times */
#define UNHURRIED	18
#define SILENT_LID	0x70

#define CALLED		SAW(REP_RECEIVED)
#define ACCEPTED	(SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED))

/* By the function that loses packets */
static int nr_seen;

static struct mock *prepare(bool (*loses)(const struct packet *packet))
{
	struct mock *hca = mock_add(MOCK_IB);

	set_parameter("early_repeats", 15);
	nr_seen = 0;
	hca->loses = loses;
	return hca;
}

static struct crowd *served(struct mock *hca, int size, u8 time)
{
	return listen_on(hca, new_crowd(hca, size, time));
}

static void expect_connected(struct crowd *crowd)
{
	expect_all(crowd->callers, CALLED);
	expect_all(crowd->callees, ACCEPTED);
}

static struct crowd *connected(struct mock *hca, int size)
{
	struct crowd *crowd = served(hca, size, UNHURRIED);

	dial_all(crowd, PEER_LID);
	expect_connected(crowd);
	return crowd;
}

#define PER_PROCESS	16

struct process {
	struct crowd *crowd;
	int rank;
	struct completion done;
};

static DECLARE_COMPLETION(go);
static atomic_t nr_creating;
static bool overlapped;

/* The first waits for a second, which one lock around them would keep out. */
static void create_slowly(void)
{
	unsigned long patience = jiffies + PATIENCE / 2;

	CHECK(!irqs_disabled());
	if (atomic_inc_return(&nr_creating) > 1)
		WRITE_ONCE(overlapped, true);
	while (!READ_ONCE(overlapped) && CHECK(time_before(jiffies, patience)))
		cpu_relax();
	WRITE_ONCE(overlapped, true);
	mdelay(2);
	atomic_dec(&nr_creating);
}

static int run_process(void *arg)
{
	struct process *process = arg;

	wait_for_completion(&go);
	for (int i = 0; i < PER_PROCESS; i++)
		dial(process->crowd, process->rank * PER_PROCESS + i, 0x100 + process->rank);
	kthread_complete_and_exit(&process->done, 0);
}

static void start_process(struct process *process)
{
	struct task_struct *task = kthread_create(run_process, process, "ib_cm_caller");

	init_completion(&process->done);
	if (!CHECK(!IS_ERR(task))) {
		complete(&process->done);
		return;
	}
	kthread_bind(task, process->rank & 1);
	wake_up_process(task);
}

static void storms__parallel_start_up(void)
{
	const int count = MANY(32);
	struct process *processes = case_alloc(count * sizeof(*processes));
	struct mock *hca = prepare(NULL);
	struct crowd *crowd = served(hca, count * PER_PROCESS, FOREVER);

	overlapped = false;
	reinit_completion(&go);
	hca->creating_ah = create_slowly;
	for (int rank = 0; rank < count; rank++) {
		processes[rank] = (struct process){ .crowd = crowd, .rank = rank };
		start_process(&processes[rank]);
	}
	complete_all(&go);
	for (int rank = 0; rank < count; rank++)
		wait_for_completion(&processes[rank].done);
	expect_connected(crowd);
}

static bool to_the_silent(const struct packet *packet)
{
	if (packet->route.lid != SILENT_LID)
		return false;
	nr_seen += msg_of(packet) == REQ;
	return true;
}

static void storms__everything_times_out_at_once(void)
{
	struct mock *hca = prepare(to_the_silent);
	struct crowd *doomed = new_crowd(hca, MANY(10000), 17);

	doomed->model->req.max_cm_retries = 1;
	dial_all(doomed, SILENT_LID);
	WAIT_FOR(READ_ONCE(doomed->callers->seen));
	connected(hca, 1);
	expect_all(doomed->callers, SAW(REQ_ERROR));
	settle();
	CHECK(nr_seen >= doomed->size);
	CHECK(nr_seen <= 2 * doomed->size);
}

#define RECEIVE_SLOTS	MANY(512)
#define NR_CALLERS	MANY(768)

static bool overrun(const struct packet *packet)
{
	return msg_of(packet) == REQ && ++nr_seen > RECEIVE_SLOTS && nr_seen <= NR_CALLERS;
}

/*
 * With so many hosts, no window keeps the burst from the listener. The mock's
 * queue has no end, so repeats at a short interval would bury a slow guest.
 */
static void storms__many_callers_overrun_one_listener(void)
{
	struct mock *hca = prepare(overrun);
	struct crowd *crowd = served(hca, NR_CALLERS, UNHURRIED + 3);

	for (int i = 0; i < NR_CALLERS; i++)
		dial(crowd, i, 0x100 + i % 32);
	expect_connected(crowd);
	CHECK(counter(hca, 1, "cm_tx_retries", "req") >= NR_CALLERS - RECEIVE_SLOTS);
}

/* Nothing is ever repeated here. */
static void storms__both_ends_call_through_a_low_window(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct crowd *ends[] = { served(hca, 50, FOREVER), served(hca, 50, FOREVER) };

	set_window(2);
	mock_hold_completions(hca, true);
	for (int i = 0; i < 50; i++)
		for_each_row(end, ends)
			dial(*end, i, PEER_LID);
	mock_hold_completions(hca, false);
	for_each_row(end, ends)
		expect_connected(*end);
	CHECK_COUNT(hca, "cm_tx_msgs", "req", 100);
}

static bool first_req(const struct packet *packet)
{
	return msg_of(packet) == REQ && ++nr_seen <= 1;
}

static bool first_ten_reqs(const struct packet *packet)
{
	return msg_of(packet) == REQ && ++nr_seen <= 10;
}

static void storms__one_lost_req_costs_no_interval(void)
{
	struct crowd *crowd = served(prepare(first_req), 1, FOREVER);

	dial_all(crowd, PEER_LID);
	expect_connected(crowd);
}

static void storms__ten_lost_reqs_are_survived(void)
{
	struct crowd *crowd = served(prepare(first_ten_reqs), 1, 15);
	unsigned long start = jiffies;

	dial_all(crowd, PEER_LID);
	expect_connected(crowd);
	CHECK_TOOK(start, jiffies, 6 * MS(15));
}

static void storms__destroy_while_no_send_completes(void)
{
	static const char complaint[] = "has completed no CM send";
	struct mock *hca = prepare(NULL);
	/* QP 1 takes 128 sends, and the DREQs among those are answered. */
	struct crowd *crowd = connected(hca, max(MANY(1000), 200));
	int before = log_lines_with(complaint);
	unsigned long start;

	settle();
	start = jiffies;
	mock_hold_completions(hca, true);
	for (int i = 0; i < crowd->size; i++)
		CHECK_EQ(ib_send_cm_dreq(crowd->callers[i].id, NULL, 0), 0);
	destroy_callers(crowd);
	WAIT_FOR((msleep(100), log_lines_with(complaint) > before));
	CHECK_TOOK(start, jiffies, 5000);

	mock_hold_completions(hca, false);
	expect_all(crowd->callees, ACCEPTED | SAW(DREQ_RECEIVED));
	CHECK_EQ(log_lines_with(complaint), before + 1);
}

static bool every_tenth(const struct packet *packet)
{
	return ++nr_seen % 10 == 0;
}

static void storms__a_job_exits_under_loss(void)
{
	struct mock *hca = prepare(NULL);
	struct crowd *crowd = connected(hca, MANY(1000));

	hca->loses = every_tenth;
	destroy_callers(crowd);
	expect_all(crowd->callees, ACCEPTED | SAW(DREQ_RECEIVED));
	CHECK(counter(hca, 1, "cm_tx_retries", "dreq") > 0);
}

static void storms__nobody_listens(void)
{
	struct mock *hca = prepare(NULL), *other = mock_add(MOCK_IB);
	int lines = log_lines_with(dev_name(&hca->device->dev));
	const int count = MANY(1000);

	/* Or a slow guest would have repeats to refuse as well. */
	set_parameter("early_repeats", 0);
	for (int round = 1; round <= 2; round++) {
		struct crowd *crowd = new_crowd(hca, count, FOREVER);

		if (round == 2)
			listen_on(other, crowd);
		dial_all(crowd, PEER_LID);
		expect_all(crowd->callers, SAW(REJ_RECEIVED));
		CHECK_ERRORS(hca, "no_listener", round * count);
	}
	CHECK_EQ(log_lines_with(dev_name(&hca->device->dev)), lines);
}

/*
 * So many in a row go from the receive callback to the port's worker, and back. An MRA
 * that its REP has overtaken would raise no event.
 */
static void storms__a_crowd_is_read_in_order(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct packet *stray = from_peer(active(hca), RTU);
	struct conn *callers[32];

	SET(stray, RTU_REMOTE_COMM_ID, 0);
	for_each_row(c, callers)
		*c = advance(active(hca), IB_CM_REQ_SENT);
	for_each_row(c, callers) {
		mock_receive(from_peer(*c, MRA));
		for (int i = 0; i < 30; i++)
			mock_receive(stray);
		mock_receive(from_peer(*c, REP));
	}
	for_each_row(c, callers) {
		expect_event(*c, MRA_RECEIVED);
		expect_event(*c, REP_RECEIVED);
	}
}

static const struct test_case storms_cases[] = {
	OURS(storms__a_crowd_is_read_in_order),
	OURS(storms__parallel_start_up),
	OURS(storms__everything_times_out_at_once),
	OURS(storms__many_callers_overrun_one_listener),
	OURS(storms__both_ends_call_through_a_low_window),
	OURS(storms__one_lost_req_costs_no_interval),
	OURS(storms__ten_lost_reqs_are_survived),
	OURS(storms__destroy_while_no_send_completes),
	OURS(storms__a_job_exits_under_loss),
	OURS(storms__nobody_listens),
	{}
};

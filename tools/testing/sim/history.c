// SPDX-License-Identifier: GPL-2.0
/* Checks a connection's history, on a virtual clock. */

#include "diag/times.h"
#include "sim.h"

#define UNIT	1024ULL

static bool is_near(u64 found, u64 wanted)
{
	return found <= wanted + UNIT && found + UNIT + wanted / 500 >= wanted;
}

static bool has(const struct cm_history *history, u32 index, enum cm_diag_event event,
		enum cm_msg_type msg, u32 count)
{
	const struct cm_history_entry *entry = &history->entries[index];

	return entry->event == event && entry->msg == msg && entry->count == count;
}

/* From a microsecond to years, also where the 48 bits of its clock wrap */
static void check_gaps(u64 start)
{
	for (u64 gap = 1000; gap < UNIT << 47; gap += gap / 3) {
		struct cm_history history = {};

		cm_history_add(&history, CM_DIAG_SENT, CM_MSG_REQ, start);
		cm_history_add(&history, CM_DIAG_RECEIVED, CM_MSG_REP, start + gap);
		assert(is_near(cm_history_span(&history), gap));
		assert(is_near(cm_history_age(&history, start + gap + 5 * UNIT), gap + 5 * UNIT));
	}
}

static void check_repeats_are_joined(void)
{
	struct cm_history history = {};
	u64 now = 0;

	cm_history_add(&history, CM_DIAG_SENT, CM_MSG_REQ, now);
	for (int i = 0; i < 15; i++)
		cm_history_add(&history, CM_DIAG_REPEATED, CM_MSG_REQ, now += 16 * UNIT);
	cm_history_add(&history, CM_DIAG_TIMED_OUT, CM_MSG_REQ, now += 16 * UNIT);

	assert(history.length == CM_HISTORY_LENGTH && history.repeats == 15);
	assert(has(&history, 0, CM_DIAG_SENT, CM_MSG_REQ, 1));
	assert(has(&history, 7, CM_DIAG_REPEATED, CM_MSG_REQ, 1));
	assert(has(&history, 8, CM_DIAG_REPEATED, CM_MSG_REQ, 8));
	assert(has(&history, 9, CM_DIAG_TIMED_OUT, CM_MSG_REQ, 1));
	assert(cm_history_span(&history) == now);
}

static void check_the_middle_is_omitted(void)
{
	struct cm_history history = {};

	cm_history_add(&history, CM_DIAG_SENT, CM_MSG_REQ, 0);
	cm_history_add(&history, CM_DIAG_RECEIVED, CM_MSG_REP, 0);
	cm_history_add(&history, CM_DIAG_SENT, CM_MSG_RTU, 0);
	for (int i = 1; i <= 300; i++) {
		cm_history_add(&history, CM_DIAG_DROPPED, CM_MSG_MRA, i * UNIT);
		cm_history_add(&history, CM_DIAG_DUPLICATE, CM_MSG_REP, i * UNIT);
		cm_history_add(&history, CM_DIAG_REPEATED, CM_MSG_RTU, i * UNIT);
		if (i == 10)
			assert(has(&history, 3, CM_DIAG_OMITTED, CM_MSG_TYPES, 24));
	}
	assert(has(&history, 2, CM_DIAG_SENT, CM_MSG_RTU, 1));
	assert(has(&history, 3, CM_DIAG_OMITTED, CM_MSG_TYPES, 255));
	assert(has(&history, 9, CM_DIAG_REPEATED, CM_MSG_RTU, 1));
	assert(history.repeats == 255 && cm_history_span(&history) == 300 * UNIT);
}

static void check_other_messages_are_not_joined(void)
{
	struct cm_history history = {};

	for (int msg = 0; msg <= CM_HISTORY_LENGTH; msg++)
		cm_history_add(&history, CM_DIAG_DROPPED, msg, 0);
	assert(has(&history, 3, CM_DIAG_OMITTED, CM_MSG_TYPES, 2));
	assert(has(&history, 9, CM_DIAG_DROPPED, CM_HISTORY_LENGTH, 1));
}

/* Each of so many joins rounds once more. */
static bool part_is(const struct cm_split *split, enum cm_part part, u64 wanted, u32 joins)
{
	u64 found = split->us[part] * 1000ULL;

	return found <= wanted + UNIT && found + UNIT + wanted * joins / 500 >= wanted;
}

/* Both consumers are slow, and the server's REP is repeated meanwhile. */
static void check_answered_repeats_keep_the_split(u32 repeats)
{
	const struct cm_handshake active = { .interval_ms = 4000 };
	const struct cm_handshake passive = { .interval_ms = 4000, .passive = true };
	const u64 step = 500 * UNIT, rep_at = 2 * step, rtu_at = rep_at + (repeats + 1) * step;
	struct cm_history client = {}, server = {};
	struct cm_split split;

	cm_history_add(&client, CM_DIAG_SENT, CM_MSG_REQ, 0);
	cm_history_add(&server, CM_DIAG_RECEIVED, CM_MSG_REQ, 0);
	cm_history_add(&client, CM_DIAG_REPEATED, CM_MSG_REQ, step);
	cm_history_add(&server, CM_DIAG_DUPLICATE, CM_MSG_REQ, step);
	cm_history_add(&server, CM_DIAG_SENT, CM_MSG_MRA, step);
	cm_history_add(&client, CM_DIAG_RECEIVED, CM_MSG_MRA, step);
	cm_history_add(&server, CM_DIAG_SENT, CM_MSG_REP, rep_at);
	cm_history_add(&client, CM_DIAG_RECEIVED, CM_MSG_REP, rep_at);
	for (u64 now = rep_at + step; now < rtu_at; now += step) {
		cm_history_add(&server, CM_DIAG_REPEATED, CM_MSG_REP, now);
		cm_history_add(&client, CM_DIAG_DUPLICATE, CM_MSG_REP, now);
		cm_history_add(&client, now == rep_at + step ? CM_DIAG_SENT : CM_DIAG_REPEATED,
			       CM_MSG_MRA, now);
		cm_history_add(&server, CM_DIAG_RECEIVED, CM_MSG_MRA, now);
	}
	cm_history_add(&client, CM_DIAG_SENT, CM_MSG_RTU, rtu_at);
	cm_history_add(&server, CM_DIAG_RECEIVED, CM_MSG_RTU, rtu_at);

	assert(cm_history_split(&client, &active, &split) && !split.us[CM_PART_NETWORK]);
	assert(part_is(&split, CM_PART_REMOTE, rep_at, repeats));
	assert(part_is(&split, CM_PART_LOCAL, rtu_at - rep_at, repeats));
	assert(cm_history_split(&server, &passive, &split) && !split.us[CM_PART_NETWORK]);
	assert(part_is(&split, CM_PART_LOCAL, rep_at, repeats));
	assert(part_is(&split, CM_PART_REMOTE, rtu_at - rep_at, repeats));
}

/* The copy after the lost ones arrives, and the next one draws an MRA. */
static void check_joined_losses_are_the_networks(u32 losses)
{
	const struct cm_handshake active = { .interval_ms = 4000 };
	const u64 step = 512 * UNIT, mra_at = (losses + 1) * step;
	struct cm_history history = {};
	struct cm_split split;

	for (u64 now = 0; now <= mra_at; now += step)
		cm_history_add(&history, now ? CM_DIAG_REPEATED : CM_DIAG_SENT, CM_MSG_REQ, now);
	cm_history_add(&history, CM_DIAG_RECEIVED, CM_MSG_MRA, mra_at);
	cm_history_add(&history, CM_DIAG_RECEIVED, CM_MSG_REP, mra_at);
	cm_history_add(&history, CM_DIAG_SENT, CM_MSG_RTU, mra_at);

	assert(cm_history_split(&history, &active, &split));
	assert(is_near(split.us[CM_PART_NETWORK] * 1000ULL, losses * step));
}

void history_check(void)
{
	check_gaps(0);
	check_gaps((UNIT << 48) - 3 * UNIT);
	check_repeats_are_joined();
	check_the_middle_is_omitted();
	check_other_messages_are_not_joined();
	for (u32 repeats = 1; repeats <= 15; repeats++) {
		check_answered_repeats_keep_the_split(repeats);
		check_joined_losses_are_the_networks(repeats);
	}
}

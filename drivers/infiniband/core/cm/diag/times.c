// SPDX-License-Identifier: GPL-2.0
/*
 * A history shows where the time of a handshake has gone. Only the wait for the peer is in
 * doubt: either a message was lost, or the peer's consumer was slow.
 */

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#include "times.h"

/* These are microseconds from the start of the handshake. Our request is a REQ or a REP. */
struct marks {
	u32 first, previous, latest;	/* copies of the request */
	u32 joined;			/* copies after the previous, up to the latest */
	u32 arrived;			/* the copy that the peer is known to have had */
	u32 answered, end;
	u32 mra_trip;			/* 0 without an MRA that a copy has drawn */
	bool queried;			/* since the latest copy */
	bool copy_was_needed;
	bool acknowledged;
	bool has_answer;
};

static void mark_copy(struct marks *marks, const struct cm_history_entry *entry, u32 now)
{
	if (entry->event == CM_DIAG_SENT) {
		marks->first = now;
		marks->latest = now;
	}
	marks->previous = marks->latest;
	marks->latest = now;
	marks->joined = entry->count;
	/* A copy follows a query only if the peer has refused that. */
	marks->copy_was_needed = marks->queried;
	marks->queried = false;
}

/* Each MRA answers a duplicate, so the copy before those had arrived. */
static u32 copy_before_mras(const struct marks *marks, u32 nr_mras)
{
	u32 span = marks->latest - marks->previous;

	/* Copies that the history has joined are taken to be evenly spaced. */
	if (marks->joined > nr_mras)
		return marks->latest - span / marks->joined * nr_mras;
	return marks->previous;
}

static void mark_wait(struct marks *marks, const struct cm_history_entry *entry, u32 now,
		      bool passive)
{
	bool ours = entry->event == CM_DIAG_SENT || entry->event == CM_DIAG_REPEATED;
	bool theirs = entry->event == CM_DIAG_RECEIVED;

	if (ours && entry->msg == (passive ? CM_MSG_REP : CM_MSG_REQ)) {
		mark_copy(marks, entry, now);
	} else if (entry->msg == CM_HISTORY_QUERY) {
		marks->queried = true;
	} else if (theirs && entry->msg == CM_MSG_MRA && !marks->acknowledged) {
		marks->arrived = marks->queried ? marks->latest :
						  copy_before_mras(marks, entry->count);
		marks->acknowledged = true;
		if (!marks->queried && marks->latest != marks->first)
			marks->mra_trip = now - marks->latest;
	} else if ((theirs && entry->msg == (passive ? CM_MSG_RTU : CM_MSG_REP)) ||
		   entry->event == CM_DIAG_DATA_ARRIVED) {
		marks->answered = now;
		marks->has_answer = true;
	}
}

/* Returns false unless the handshake is complete. */
static bool find_marks(const struct cm_history *history, bool passive, struct marks *marks)
{
	const struct cm_history_entry *entry = history->entries;
	u64 ns = 0;

	for (; entry < history->entries + history->length; entry++) {
		ns += cm_history_gap(entry);
		marks->end = min_t(u64, div_u64(ns, NSEC_PER_USEC), ~0U);
		if (!marks->has_answer)
			mark_wait(marks, entry, marks->end, passive);
		if (marks->has_answer &&
		    (passive || (entry->event == CM_DIAG_SENT && entry->msg == CM_MSG_RTU)))
			return true;
	}
	return false;
}

/* Returns when the exchange began that has got through. */
static u32 start_of_exchange(const struct marks *marks, const struct cm_handshake *handshake)
{
	u32 wait = marks->answered - marks->latest, arrived = marks->first;

	if (marks->acknowledged)
		return marks->arrived;
	/* A slow consumer seldom answers just after a copy. */
	if (marks->copy_was_needed ||
	    wait <= max_t(u64, 4ULL * handshake->rtt_us, (marks->latest - marks->first) / 8))
		arrived = marks->latest;
	/* An answer that takes about an interval, with no MRA, is the peer's own repeat. */
	if ((marks->answered - arrived) / USEC_PER_MSEC > handshake->interval_ms / 8 * 7)
		return marks->answered - min_t(u32, handshake->rtt_us, wait);
	return arrived;
}

/* Returns false unless @history has a complete handshake. */
bool cm_history_split(const struct cm_history *history, const struct cm_handshake *handshake,
		      struct cm_split *split)
{
	struct marks marks = {};
	u32 start, trip;

	if (!find_marks(history, handshake->passive, &marks))
		return false;
	start = max_t(u32, start_of_exchange(&marks, handshake), marks.first);
	/* No consumer delays an MRA, and the peer's round trip may be unknown or include one. */
	trip = min_t(u32, handshake->rtt_us ?: marks.mra_trip, marks.mra_trip ?: handshake->rtt_us);
	trip = min_t(u32, trip, marks.answered - start);
	split->us[CM_PART_TOTAL] = marks.end;
	split->us[CM_PART_QUEUE] = handshake->passive ?
				   min_t(u32, handshake->queued_us, marks.first) : marks.first;
	split->us[CM_PART_NETWORK] = start - marks.first + trip;
	split->us[CM_PART_REMOTE] = marks.answered - start - trip;
	/* A copy draws no MRA while the peer's handler runs, which looks like a short loss. */
	split->lost = start - marks.first > split->us[CM_PART_REMOTE];
	split->us[CM_PART_LOCAL] = marks.end - marks.answered + marks.first -
				   split->us[CM_PART_QUEUE];
	return true;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * A history records what has happened to a connection, and when. Time is counted in units
 * of 1024 ns. A gap is a floating-point number of those, so a microsecond shows as well as
 * a year, to within 0.2%.
 */

#include <linux/bitops.h>
#include <linux/bits.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "history.h"

#define UNIT_SHIFT	10
#define UNITS_MASK	GENMASK_ULL(47, 0)
#define MANTISSA_BITS	10
#define MAX_COUNT	255
/* The first entries are the handshake, which says the most. */
#define ALWAYS_KEPT	3

static u16 pack_gap(u64 units)
{
	u32 shift = fls64(units >> MANTISSA_BITS);

	return shift << MANTISSA_BITS | units >> shift;
}

static u64 unpack_gap(u16 gap)
{
	return (gap & GENMASK_ULL(MANTISSA_BITS - 1, 0)) << (gap >> MANTISSA_BITS);
}

static u64 units_since_latest(const struct cm_history *history, u64 now)
{
	return ((now >> UNIT_SHIFT) - history->latest) & UNITS_MASK;
}

static bool are_alike(const struct cm_history_entry *a, const struct cm_history_entry *b)
{
	return a->event == b->event && a->msg == b->msg;
}

/* @first absorbs the entry after it. */
static void join_entries(struct cm_history *history, struct cm_history_entry *first)
{
	struct cm_history_entry *end = history->entries + history->length--;

	first->gap = pack_gap(unpack_gap(first->gap) + unpack_gap(first[1].gap));
	first->count = min_t(u32, first->count + first[1].count, MAX_COUNT);
	memmove(first + 1, first + 2, (end - first - 2) * sizeof(*first));
}

/* A copy and its answer come twice, from @first on. */
static void join_exchanges(struct cm_history *history, struct cm_history_entry *first)
{
	struct cm_history_entry answer = first[1];

	first[1] = first[2];
	first[1].gap = pack_gap(unpack_gap(answer.gap) + unpack_gap(first[2].gap));
	first[2] = answer;
	first[2].gap = 0;
	join_entries(history, first + 2);
	join_entries(history, first);
}

/* A full history joins the latest entries or exchanges that are alike, or omits an early entry. */
static void compact_history(struct cm_history *history)
{
	struct cm_history_entry *entries = history->entries, *first;

	for (first = entries + CM_HISTORY_LENGTH - 2; first > entries; first--) {
		if (are_alike(first, first + 1)) {
			join_entries(history, first);
			return;
		}
		if (first > entries + 2 && are_alike(first - 2, first) &&
		    are_alike(first - 1, first + 1)) {
			join_exchanges(history, first - 2);
			return;
		}
	}
	first += ALWAYS_KEPT;
	first->event = CM_DIAG_OMITTED;
	first->msg = CM_MSG_TYPES;
	join_entries(history, first);
}

void cm_history_add(struct cm_history *history, enum cm_diag_event event,
		    enum cm_msg_type msg, u64 now)
{
	u16 gap = history->length ? pack_gap(units_since_latest(history, now)) : 0;

	if (history->length == CM_HISTORY_LENGTH)
		compact_history(history);
	history->entries[history->length++] = (struct cm_history_entry){
		.gap = gap, .event = event, .msg = msg, .count = 1,
	};
	history->latest = now >> UNIT_SHIFT;
	if (event == CM_DIAG_REPEATED && history->repeats < MAX_COUNT)
		history->repeats++;
}

u64 cm_gap_ns(u16 gap)
{
	return unpack_gap(gap) << UNIT_SHIFT;
}

/* Returns the time from the first entry to the last. */
u64 cm_history_span(const struct cm_history *history)
{
	u64 span = 0;
	u32 i;

	for (i = 1; i < history->length; i++)
		span += cm_history_gap(&history->entries[i]);
	return span;
}

/* The history must not be empty. */
u64 cm_history_age(const struct cm_history *history, u64 now)
{
	return cm_history_span(history) +
	       (units_since_latest(history, now) << UNIT_SHIFT);
}

/* Returns the age in the form of a gap. */
u16 cm_history_gap_of_age(const struct cm_history *history, u64 now)
{
	return pack_gap(cm_history_age(history, now) >> UNIT_SHIFT);
}
